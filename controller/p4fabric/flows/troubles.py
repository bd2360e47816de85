"""Loops and black holes, from flowlets: one incident for each place, in plain words.

The paper takes any flow whose path stops short for a black hole. A full queue or a gray link can
do that to a short flow, so here it takes more: see `Trouble.is_convincing` and `Stall.unexplained`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from itertools import count

from p4fabric.flows.flowlets import Flowlet, Key, Stall
from p4fabric.sketch import DST

_LEAST_PACKETS = 8
_LEAST_EPOCHS = 3
_NAMED_DESTINATIONS = 3


@dataclass(eq=False)
class Trouble:
    """A black hole is at one switch, and a loop among several. Times are those of epochs."""

    number: int
    switches: tuple[str, ...]
    is_loop: bool
    start_ns: int
    flows: set[Key] = field(default_factory=set)
    stalls: set[Stall] = field(default_factory=set)  # which grow for as long as they last
    lost_packets: bool = False
    looped_until_ns: int = 0

    @property
    def end_ns(self) -> int:
        return max([self.looped_until_ns, *(stall.end_ns for stall in self.stalls)])

    @property
    def place(self) -> str:
        return ("->" if len(self.switches) == 2 else ", ").join(self.switches)

    @property
    def is_convincing(self) -> bool:
        # A flow that began just before an epoch's end, and went on, may only have been on its way.
        evidence = [s.unexplained[s.is_over and not s.was_flowing :] for s in self.stalls]
        return (
            self.is_loop
            or sum(map(sum, evidence)) >= _LEAST_PACKETS
            or any(sum(map(bool, epochs)) >= _LEAST_EPOCHS for epochs in evidence)
        )

    def describe(self, moment: Callable[[int], str]) -> str:
        addresses = [str(IPv4Address(dst)) for dst in sorted({key[DST] for key in self.flows})]
        many = len(addresses) > _NAMED_DESTINATIONS
        whom = f"{len(addresses):,} destinations" if many else ", ".join(addresses)
        start, end = moment(self.start_ns), moment(self.end_ns)
        flows = f"{len(self.flows):,} flow{'s' * (len(self.flows) > 1)}"
        if self.is_loop:
            fate = "some were lost" if self.lost_packets else "none was lost"
            return (
                f"packets for {whom} loop among {', '.join(self.switches)}"
                f", as seen between {start} and {end}: {flows}, {fate}"
            )
        packets = sum(stall.packets for stall in self.stalls)
        return (
            f"{self.place}, or a link out of it, is a black hole for {whom}"
            f", as seen between {start} and {end}: {packets:,} packets or more, {flows}"
        )


class Troubles:
    """An incident ends when its place has been free of it for `quiet_ns`."""

    def __init__(self, quiet_ns: int) -> None:
        self._quiet_ns = quiet_ns
        self._numbers = count()
        self.current: list[Trouble] = []

    def judge_stall(self, flowlet: Flowlet, stall: Stall, has_all_counts: bool) -> None:
        """Only once what the stall held back has had time to arrive."""
        missing = flowlet.counts[stall.switch] - flowlet.counts.get(flowlet.exit, 0)
        if missing < stall.packets if has_all_counts else stall.is_over:
            return
        ring = stall.ring or (flowlet.ring if has_all_counts and not stall.is_over else set())
        if ring or any(stall.unexplained):
            trouble = self._trouble(flowlet, ring or {stall.switch}, bool(ring), stall.start_ns)
            trouble.stalls.add(stall)
            trouble.lost_packets = True

    def judge_ended(self, flowlet: Flowlet) -> None:
        for stall in flowlet.stalls:
            self.judge_stall(flowlet, stall, has_all_counts=True)
        if flowlet.ring and not any(stall.ring for stall in flowlet.stalls):
            start_ns, end_ns = flowlet.excess_ns
            trouble = self._trouble(flowlet, flowlet.ring, True, start_ns)
            trouble.looped_until_ns = max(trouble.looped_until_ns, end_ns)
            arrived = flowlet.counts.get(flowlet.exit, 0)
            trouble.lost_packets |= arrived < flowlet.counts.get(flowlet.entry, 0)

    def take_over(self, now_ns: float) -> list[Trouble]:
        over = [trouble for trouble in self.current if now_ns - trouble.end_ns > self._quiet_ns]
        self.current = [trouble for trouble in self.current if trouble not in over]
        return over

    def _trouble(self, flowlet: Flowlet, where: set[str], is_loop: bool, start_ns: int) -> Trouble:
        switches = tuple(sorted(where))
        alike = (t for t in self.current if (t.switches, t.is_loop) == (switches, is_loop))
        trouble = next(alike, None)
        if trouble is None:
            self.current.append(
                trouble := Trouble(next(self._numbers), switches, is_loop, start_ns)
            )
        trouble.start_ns = min(trouble.start_ns, start_ns)
        trouble.flows.add(flowlet.key)
        return trouble
