"""What Python sees of native memory, and how long that lasts."""

import weakref

from p4fabric_engine.native.records import Array, Record


class Holder(Record):
    numbers: Array[int]


def test_a_tail_s_values_begin_where_it_does():
    numbers = Array.allocate(int, 4)
    numbers.tail(1).tail(1).values[:] = 7
    assert numbers.values.tolist() == [0, 0, 7, 7]


def test_a_field_holds_its_memory_until_it_points_elsewhere():
    holder = Holder.allocate(numbers=Array.allocate(int, 4).tail(2))
    memory = weakref.ref(holder.numbers.values.base)
    assert memory() is not None
    holder.numbers = Array.allocate(int, 1)
    assert memory() is None
