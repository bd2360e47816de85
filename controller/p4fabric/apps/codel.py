"""Gives CoDel each port's target, and the schedule of its drops."""

import math
from functools import cache

from p4fabric.app import App, Fabric
from p4fabric.blocks.curves import MAX_WORD, WORD_BITS, curve_entries
from p4fabric.entries import EntrySet, default_entry, entry
from p4fabric.features.feature import FRAME_BYTES
from p4fabric.switch import Switch

_TICKS_PER_COARSE = 256
_LEADING_BITS, _DOUBLINGS = 7, 11
_ZETA_OF_HALF = -1.4603545


def signals_due(intervals: float) -> int:
    """After so long above the target. The first is due at 1, and the one after the k-th is
    1 / sqrt(k) later. The first k of those waits add up to about 2 sqrt(k + 1/2) + zeta(1/2).
    """
    return 0 if intervals < 1 else 1 + math.floor(((intervals - 1 - _ZETA_OF_HALF) / 2) ** 2 - 0.5)


@cache
def _schedule(interval: float) -> EntrySet:
    first_bits = min(max(1, int(interval).bit_length()), WORD_BITS)
    last_bits = min(first_bits + _DOUBLINGS, WORD_BITS)
    return EntrySet(
        curve_entries(
            "codel.schedule",
            lambda elapsed: signals_due(elapsed / interval),
            last_bits,
            _LEADING_BITS,
            first_bits,
        )
    )


class Codel(App):
    def __init__(self, target_ns: int, interval_ns: int, marks: bool) -> None:
        self._target_ns, self._interval_ns, self._marks = target_ns, interval_ns, marks

    async def install(self, fabric: Fabric) -> None:
        async def install(switch: Switch) -> None:
            capabilities, targets = switch.capabilities, []
            for number, port in fabric.topology.ports[switch.name].items():
                # As in the RFC, one packet is no queue.
                target_bytes = max(port.rate_bps * self._target_ns / 8e9, FRAME_BYTES)
                depth = min(math.ceil(target_bytes / capabilities.queue_unit_bytes), MAX_WORD)
                targets.append(entry("codel.targets", {"port": number}, "aim_at", depth=depth))
            coarse_ns = _TICKS_PER_COARSE * capabilities.clock_tick_ns
            await switch.install("codel schedule", _schedule(self._interval_ns / coarse_ns))
            await switch.install("codel targets", targets)
            await switch.set_default(default_entry("codel.mode", "on", marks=int(self._marks)))

        await fabric.on_each_switch(install)
