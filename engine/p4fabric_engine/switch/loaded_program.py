"""A program on one switch: its native code, its tables and its externs."""

from functools import lru_cache, partial

from p4fabric_engine.compiler.jit import native_code
from p4fabric_engine.native.kernels import EntryPoint
from p4fabric_engine.native.layout import U8
from p4fabric_engine.native.machine import call
from p4fabric_engine.native.pool import new_pool
from p4fabric_engine.native.records import Array, Pointer
from p4fabric_engine.program.model import Program, byte_count, unsupported
from p4fabric_engine.program.phv import phv_layout
from p4fabric_engine.program.records import POSTPONED_BYTES, Counter, Lookup, Meter, Pipeline
from p4fabric_engine.switch.calls import ActionCall
from p4fabric_engine.switch.externs import RegisterArray
from p4fabric_engine.switch.port_scheduler import QUEUES_PER_PORT
from p4fabric_engine.switch.records import PORT_NUMBERS
from p4fabric_engine.switch.tables import Table

_WRITTEN_BY_PACKETS = ("with_counters", "support_timeout", "direct_meters")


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
        if spec.has_state and not any(map(spec.source.get, _WRITTEN_BY_PACKETS))
    }


class LoadedProgram:
    """Everything goes by its name in the JSON, which is its name in P4Info too."""

    def __init__(self, program: Program, random_state: int) -> None:
        self.program = program
        self.record = Pipeline.allocate()
        self.record.generator.state = random_state
        self._assumed_actions: dict[str, str] = {}
        self._link()
        self._phvs = self.record.phvs = new_pool(phv_layout(program).size, starts_zeroed=True)
        self.registers = {
            name: RegisterArray(each["size"], each["bitwidth"], partial(_settle, self.record))
            for name, each in program.registers.items()
        }
        self._postponed = Array.allocate(U8, POSTPONED_BYTES * len(self.registers))
        self.record.postponed = self._postponed
        self._show_depths("port_depths", PORT_NUMBERS)
        self._show_depths("queue_depths", PORT_NUMBERS * QUEUES_PER_PORT)
        self.counters: dict[str, Array[Counter]] = {
            name: Array.allocate(Counter, each["size"]) for name, each in program.counters.items()
        }
        self.meters: dict[str, Array[Meter]] = {
            name: Array.allocate(Meter, each["size"]) for name, each in program.meters.items()
        }
        memories: dict[str, Pointer] = {
            **{name: register.memory for name, register in self.registers.items()},
            **self.counters,
            **self.meters,
        }
        self._arrays = self.record.arrays = Array.allocate(int, len(memories))
        for name, memory in memories.items():
            self._arrays[program.array_index[name]] = memory.address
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

    def _show_depths(self, kind: str, cells: int) -> None:
        """Have the traffic manager write them to the program's register, if it has one."""
        if register := self.registers.get(name := f"traffic_manager_{kind}"):
            if (register.size, register.width) != (cells, 32):
                raise unsupported(f"a register {name} of other than {cells} cells of 32 bits")
            setattr(self.record, kind, register.memory)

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
