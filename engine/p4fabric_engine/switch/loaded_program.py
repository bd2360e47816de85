"""A program on one switch: its native code, its tables and its externs."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

from p4fabric_engine.compiler.jit import native_code
from p4fabric_engine.native.kernels import EntryPoint
from p4fabric_engine.native.layout import U8
from p4fabric_engine.native.machine import call
from p4fabric_engine.native.pool import Pool, new_pool
from p4fabric_engine.native.records import Array
from p4fabric_engine.program.arrays import array_layout
from p4fabric_engine.program.model import Program, byte_count
from p4fabric_engine.program.phv import phv_bytes
from p4fabric_engine.program.records import Counter, Lookup, Meter, Pipeline, cell_bytes
from p4fabric_engine.program.slots import slot_layout
from p4fabric_engine.switch.calls import ActionCall
from p4fabric_engine.switch.externs import RegisterArray
from p4fabric_engine.switch.tables import Table

T = TypeVar("T")
PhvPools: TypeAlias = WeakKeyDictionary[Program, Pool]


class _MadeOnUse(dict[str, T]):
    def __init__(self, make: Callable[[str], T]) -> None:
        self._make = make

    def __missing__(self, name: str) -> T:
        return self.setdefault(name, self._make(name))


@EntryPoint
def _settle(pipeline: Pipeline) -> None:
    call(pipeline.settle, pipeline, 0, 0)


@lru_cache(maxsize=8)
def _untouched_tables(program: Program) -> tuple[Array[Lookup], dict[str, Table]]:
    """Switches share each table that packets only read, until its controller first uses it."""
    lookups = Array.allocate(Lookup, len(program.tables))
    return lookups, {
        spec.name: Table(spec, lookups[spec.index], lambda _: None)
        for spec in program.tables.values()
        if spec.has_state and not slot_layout(spec).has_usage
    }


class LoadedProgram:
    """Everything goes by its name in the JSON, which is its name in P4Info too."""

    def __init__(self, program: Program, random_state: int) -> None:
        self.program = program
        self.record = Pipeline.allocate()
        self.record.generator.state = random_state
        self._assumed_actions: dict[str, str] = {}
        self._link()
        self._arrays = self.record.arrays = Array.allocate(U8, array_layout(program).size)
        self.registers = _MadeOnUse(self._register)
        self.counters: Mapping[str, Array[Counter]] = _MadeOnUse(
            lambda name: self._array(name, Counter, program.counters[name]["size"])
        )
        self.meters: Mapping[str, Array[Meter]] = _MadeOnUse(
            lambda name: self._array(name, Meter, program.meters[name]["size"])
        )
        self._digests = {
            each["id"]: (
                each["name"],
                [program.element_bits(element) for element in each["elements"]],
            )
            for each in program.source["learn_lists"]  # one for each call, so names repeat
        }
        digest_bytes = sum(byte_count(w) for _, widths in self._digests.values() for w in widths)
        self._digest = self.record.digest = Array.allocate(U8, digest_bytes)
        self._lookups = self.record.lookups = Array.allocate(Lookup, len(program.tables))
        self._tables: dict[str, Table] = {}
        first_lookups, self._untouched = _untouched_tables(program)
        self._lookups.values[:] = first_lookups.values
        for spec in program.tables.values():
            if spec.has_state and spec.name not in self._untouched:
                self.table(spec.name)

    def take_phvs_from(self, pools: PhvPools) -> None:
        """Before any packet comes."""
        if self.program not in pools:
            pools[self.program] = new_pool(phv_bytes(self.program), starts_zeroed=True)
        self.record.phvs = pools[self.program]

    def _array(self, name: str, element: Any, count: int) -> Array[Any]:
        return self._arrays.part(array_layout(self.program).offsets[name], element, count)

    def _register(self, name: str) -> RegisterArray:
        size, width = (self.program.registers[name][key] for key in ("size", "bitwidth"))
        memory = self._array(name, U8, size * cell_bytes(width))
        return RegisterArray(memory, width, partial(_settle, self.record))

    def table(self, name: str) -> Table:
        """A table or a value set."""
        if name not in self._tables:
            spec = self.program.tables[name]
            self._lookups.values[spec.index] = 0
            self._tables[name] = Table(spec, self._lookups[spec.index], self._check_assumption)
        return self._tables[name]

    def specialise(self) -> None:
        """Compile in the present action of each keyless table, so that what is off costs nothing.

        Arguments may still change freely. A table whose action changes goes back to being read.
        """
        self._assumed_actions = {
            name: table.default.action.name
            for name, table in (self._untouched | self._tables).items()
            if not table.spec.keys
            and not table.spec.fixed_action
            and isinstance(table.default.action, ActionCall)
        }
        self._link()
        for table in self._tables.values():
            table.share()

    def decode_digest(self, digest_list: int, content: bytes) -> tuple[str, tuple[int, ...]] | None:
        """A digest's name and values, unless it is from a program that this one replaced."""
        if digest_list not in self._digests:
            return None
        name, widths = self._digests[digest_list]
        values, start = [], 0
        for size in map(byte_count, widths):
            values.append(int.from_bytes(content[start : start + size]))
            start += size
        return name, tuple(values)

    def _check_assumption(self, table: Table) -> None:
        assumed, action = self._assumed_actions.get(table.spec.name), table.default.action
        if assumed and not (isinstance(action, ActionCall) and action.name == assumed):
            del self._assumed_actions[table.spec.name]
            self._link()

    def _link(self) -> None:
        self._code = native_code(self.program, tuple(sorted(self._assumed_actions.items())))
        for stage, address in self._code.addresses.items():
            setattr(self.record, stage, address)
