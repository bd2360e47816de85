import pytest
from finsy.proto import p4r

from support.p4runtime import IDS, PROBE, Op, answer, call, default, entry, exact, refusal

GREEN, YELLOW, RED = range(3)
KEY = exact(1), exact(2, field=2)
# So slow that no token arrives during a test.
BURSTS = {"cir": 1, "cburst": 2, "pir": 1, "pburst": 3}
BY_BURSTS = [GREEN, GREEN, YELLOW, RED]


def counts(packets):
    return p4r.CounterData(packet_count=packets, byte_count=packets * PROBE.size)


def at(index):
    return None if index is None else {"index": index}


def counter(index=None, data=None):
    return p4r.CounterEntry(counter_id=IDS["counts"], index=at(index), data=data)


def meter(index=None, config=None, **fields):
    return p4r.MeterEntry(meter_id=IDS["rates"], index=at(index), config=config, **fields)


def colours(client, op, a):
    return [client.ask(op, a) for _ in range(4)]


def test_a_counter_counts_packets_and_bytes_from_what_was_written(client):
    client.modify(counter(3, counts(10)))
    for index in (0, 3, 3):
        client.ask(Op.COUNT, index)
    expected = [counter(index, counts(n)) for index, n in enumerate([1, 0, 0, 12])]
    assert client.read(counter(3)) == expected[3:]
    assert client.read(counter()) == client.read(p4r.CounterEntry()) == expected


def test_a_write_without_an_index_sets_every_counter_and_one_without_data_none(client):
    client.modify(counter(data=counts(5)), counter(1))
    assert [each.data for each in client.read(counter())] == [counts(5)] * 4


@pytest.mark.parametrize("cell", [counter, meter])
def test_indexes_stay_inside_the_array_and_cells_are_only_modified(client, cell):
    for function in (client.modify, client.read):
        assert refusal(function, cell(-1)) == "INVALID_ARGUMENT"
        assert refusal(function, cell(4)) == "OUT_OF_RANGE"
    assert refusal(client.insert, cell(0)) == refusal(client.delete, cell(0)) == "INVALID_ARGUMENT"


def test_a_direct_counter_is_reached_through_its_entry_and_on_its_own(client):
    key = entry("by_exact", *KEY)
    client.insert(entry("by_exact", *KEY, action=answer(1), counter_data=counts(5)))
    client.ask(Op.EXACT, 1, 2)
    client.modify(entry("by_exact", *KEY, action=answer(2)))
    assert not client.read(key)[0].HasField("counter_data")
    assert client.read(entry("by_exact", counter_data={}))[0].counter_data == counts(6)
    client.modify(p4r.DirectCounterEntry(table_entry=key, data=counts(0)))
    client.ask(Op.EXACT, 1, 2)
    expected = [p4r.DirectCounterEntry(table_entry=key, data=counts(1))]
    assert client.read(p4r.DirectCounterEntry(table_entry=key)) == expected
    assert client.read(p4r.DirectCounterEntry()) == expected


def test_misses_are_counted_on_the_default_entry_until_it_is_reset(client):
    query = p4r.DirectCounterEntry(table_entry=default("by_exact"))
    client.ask(Op.EXACT)
    assert client.read(query)[0].data == counts(1)
    client.modify(default("by_exact"))
    assert client.read(query)[0].data == counts(0)


def test_a_direct_resource_needs_its_entry_and_its_table(client):
    missing = p4r.DirectCounterEntry(table_entry=entry("by_exact", *KEY))
    assert refusal(client.modify, missing) == refusal(client.read, missing) == "NOT_FOUND"
    for kind in (p4r.DirectCounterEntry, p4r.DirectMeterEntry):
        for function in (client.modify, client.read):
            assert refusal(function, kind(table_entry=default("keyless"))) == "INVALID_ARGUMENT"


def test_a_meter_colours_by_its_bursts_until_it_is_reset(client):
    client.modify(meter(1, BURSTS))
    assert client.read(meter()) == [meter(0), meter(1, BURSTS), meter(2), meter(3)]
    assert colours(client, Op.METER, 1) == BY_BURSTS
    assert colours(client, Op.METER, 0) == [GREEN] * 4
    client.modify(meter(1))
    assert colours(client, Op.METER, 1) == [GREEN] * 4


def test_a_meter_passes_its_rates(client):
    """Probes come at 10,000 a second: a quarter are within one rate and half within the other."""
    client.modify(meter(config={"cir": 2500, "cburst": 2, "pir": 5000, "pburst": 2}))
    found = [client.ask(Op.METER, 3) for _ in range(400)]
    assert [found.count(colour) for colour in range(3)] == pytest.approx([100, 100, 200], abs=3)


@pytest.mark.parametrize("value", [0, 12_500_000_001, 2**63 - 1])
def test_rates_read_back_as_written(client, value):
    written = meter(0, dict.fromkeys(BURSTS, value))
    client.modify(written)
    assert client.read(meter(0)) == [written]


@pytest.mark.parametrize("change", [{"cir": 2}, {"cburst": -5}, {"eburst": 1}])
def test_rates_that_rfc_2698_does_not_allow_are_refused(client, change):
    assert refusal(client.modify, meter(0, BURSTS | change)) == "INVALID_ARGUMENT"


def test_counts_by_colour_are_unimplemented(client):
    for function in (client.modify, client.read):
        assert refusal(function, meter(0, counter_data={})) == "UNIMPLEMENTED"


def test_a_direct_meter_is_set_with_its_entry_and_reset_by_a_modify_without_it(client):
    key = entry("metered", exact(1))
    written = entry("metered", exact(1), action=call("colour"), meter_config=BURSTS)
    client.insert(written)
    assert client.read(entry("metered", meter_config={})) == [written]
    assert colours(client, Op.METERED, 1) == BY_BURSTS
    client.modify(key)
    assert colours(client, Op.METERED, 1) == [GREEN] * 4
    direct = p4r.DirectMeterEntry(table_entry=key, config=BURSTS)
    client.modify(direct)
    assert client.read(p4r.DirectMeterEntry()) == [direct]
    assert colours(client, Op.METERED, 1) == BY_BURSTS
