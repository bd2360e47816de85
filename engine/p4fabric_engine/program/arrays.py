"""Where a program's registers, counters and meters lie in the one block that a switch gives it."""

from functools import lru_cache

from p4fabric_engine.native.layout import CACHE_LINE_BYTES
from p4fabric_engine.program.model import Program, unsupported
from p4fabric_engine.program.records import WORD_BYTES, Counter, Meter, cell_bytes

# A register this large has a log, for the updates that have not been made yet.
_LARGE_REGISTER_BYTES = 1 << 18
LOG_BYTES = 1 << 15
# These registers have no cells: to read one is to ask the traffic manager.
PORT_DEPTHS, QUEUE_DEPTHS = "traffic_manager_port_depths", "traffic_manager_queue_depths"
_DEPTH_CELLS = {PORT_DEPTHS: 512, QUEUE_DEPTHS: 512 * 32}


class ArrayLayout:
    """Offsets in bytes, by name. The small come first, so that they share pages."""

    def __init__(self, program: Program) -> None:
        registers = program.registers
        for name, cells in _DEPTH_CELLS.items():
            if (each := registers.get(name)) and (each["size"], each["bitwidth"]) != (cells, 32):
                raise unsupported(f"a register {name} of other than {cells} cells of 32 bits")
        sizes = {
            **{name: r["size"] * cell_bytes(r["bitwidth"]) for name, r in registers.items()},
            **{name: each["size"] * Counter.size() for name, each in program.counters.items()},
            **{name: each["size"] * Meter.size() for name, each in program.meters.items()},
        }
        large = [name for name in registers if sizes[name] >= _LARGE_REGISTER_BYTES]
        self.size = 0
        first_count = self._take(WORD_BYTES * len(large))
        self.log_counts = {name: first_count + WORD_BYTES * n for n, name in enumerate(large)}
        self.offsets = {
            name: self._take(sizes[name]) for name in sorted(sizes, key=sizes.__getitem__)
        }
        self.logs = {name: self._take(LOG_BYTES) for name in large}

    def _take(self, size: int) -> int:
        # An odd number of cache lines keeps like cells of like arrays in different sets.
        start = self.size
        self.size += (-(-size // CACHE_LINE_BYTES) | 1) * CACHE_LINE_BYTES
        return start


array_layout = lru_cache(8)(ArrayLayout)
