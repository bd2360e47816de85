"""From a switch's clock to the controller's."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from p4fabric.app import Fabric
from p4fabric.commands import COARSE_TICKS, Op, Target
from p4fabric.switch import Switch

_WRAP_TICKS = COARSE_TICKS * 2**32


@dataclass(frozen=True)
class Clock:
    """What a switch's clock read at one moment."""

    time_ns: int
    coarse_time: int
    tick_ns: float
    anchor: object = None  # of fabric time, if it reads that

    def time_of(self, earlier_coarse_times: NDArray[np.int64]) -> NDArray[np.int64]:
        age = (self.coarse_time - earlier_coarse_times) % 2**32
        times: NDArray[np.int64] = (
            (self.time_ns - age * COARSE_TICKS * self.tick_ns).clip(0).astype(np.int64)
        )
        return times

    def time_of_ticks(self, ticks: int) -> int:
        """For a whole reading, from before or after that moment."""
        half = _WRAP_TICKS // 2
        later_ticks = (ticks - self.coarse_time * COARSE_TICKS + half) % _WRAP_TICKS - half
        return max(0, self.time_ns + round((later_ticks - COARSE_TICKS / 2) * self.tick_ns))


async def read_clock(fabric: Fabric, switch: Switch) -> Clock:
    """With Sundial, all switches' clocks give the same time for the same reading."""
    if (time := fabric.time) and (reading := await time.read(switch.name)).bound is not None:
        coarse_time = reading.time // COARSE_TICKS
        time_ns = time.table_time_ns(coarse_time * COARSE_TICKS + COARSE_TICKS // 2)
        return Clock(time_ns, coarse_time % 2**32, time.tick_ns, time.anchor)
    asked_ns = fabric.now_ns()
    (reply,) = await switch.command(Op.READ, Target.NONE, [0])
    now_ns = fabric.now_ns()
    # If the request had to be repeated, the midpoint would be far too early.
    return_ns = min((now_ns - asked_ns) // 2, 2 * switch.capabilities.control_latency_ns)
    return Clock(now_ns - return_ns, reply.coarse_time, switch.capabilities.clock_tick_ns)
