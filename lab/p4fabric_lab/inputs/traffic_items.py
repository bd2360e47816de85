"""What every kind of item in a scenario's `traffic` is made of."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from p4fabric.settings import Settings
from p4fabric.topology import Topology
from p4fabric.units import format_rate
from p4fabric.workload import Workload
from p4fabric_lab.inputs.fields import Instant, Name, Period
from p4fabric_lab.inputs.nodes import find_host
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.limits import MAX_FLOWS

NO_GROUP = -1
PRIORITY_NAMES = ("low", "high")
# The HPCC simulator's scripts tell the two kinds of flow apart by these.
ORDINARY_PORT, INCAST_PORT = 100, 200


@dataclass(frozen=True)
class Flows(Workload):
    """With what fct.txt says of each: its port, and the HPCC simulator's clock at our time 0.

    Flows of one `group`, such as a coflow or a query, are one job, which ends with the last of
    them. `deadline_ns` counts from a flow's start, and is 0 if it has none. A flow that
    `follows` has the start of the one before it, and waits until all of that one has arrived.
    One with a `syn_port` is a lone SYN to that port. A `src_port` of 0 is left to the host.
    """

    hpcc_port: NDArray[np.int64]
    hpcc_origin_ns: NDArray[np.int64]
    group: NDArray[np.int64]
    deadline_ns: NDArray[np.int64]
    priority: NDArray[np.int64]
    follows: NDArray[np.int64]
    src_port: NDArray[np.int64]
    syn_port: NDArray[np.int64]
    group_kinds: tuple[str, ...] = ()  # by group, the kind of item that drew it


@dataclass
class TrafficContext:
    """What items are drawn against. Paths are relative to `folder`."""

    topology: Topology
    duration_ns: int | None
    folder: Path
    notes: list[str]
    flows_so_far: int = 0

    @cached_property
    def host_indexes(self) -> dict[str, int]:
        return {host.name: index for index, host in enumerate(self.topology.hosts)}

    @cached_property
    def host_rates_bps(self) -> NDArray[np.float64]:
        return np.array([self.topology.uplink(name).rate_bps for name in self.host_indexes], float)

    def host_index(self, name: str, place: Place) -> int:
        return self.host_indexes[find_host(self.topology, name, place).name]

    def draw_pairs(
        self, count: int, random: np.random.Generator, place: Place
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Sources, in proportion to their links' rates, and for each any other host."""
        rates_bps = self.host_rates_bps
        hosts = len(rates_bps)
        if hosts < 2:
            raise place.error("traffic needs at least two hosts")
        src = random.choice(hosts, count, p=rates_bps / rates_bps.sum())
        return src, (src + random.integers(1, hosts, count)) % hosts

    def check_room(self, flows: float, place: Place) -> None:
        if (total := self.flows_so_far + flows) > MAX_FLOWS:
            raise place.error(f"about {total:,.0f} flows are over the limit of {MAX_FLOWS:,}")

    def check_rate(self, rate_bps: float, src: int, place: Place) -> None:
        if rate_bps > (link_bps := self.host_rates_bps[src]):
            name = self.topology.hosts[src].name
            raise place.error(
                f"{format_rate(rate_bps)} is more than {name}'s {format_rate(link_bps)} link"
            )

    def stop_ns(self, start_ns: int, stop_ns: int | None, place: Place) -> int:
        """When traffic that has no end of its own stops."""
        if stop_ns is not None and stop_ns <= start_ns:
            raise place.at("stop").error("traffic must stop after it starts")
        ends_ns = [end for end in (stop_ns, self.duration_ns) if end is not None]
        if not ends_ns:
            raise place.error("this never ends; give it a `stop`, or the scenario a `duration`")
        return min(ends_ns)


def flows_of(
    src: ArrayLike,
    dst: ArrayLike,
    start_ns: ArrayLike,
    size_bytes: ArrayLike = 0,
    rate_bps: ArrayLike = 0,
    stop_ns: ArrayLike = 0,
    hpcc_port: ArrayLike = ORDINARY_PORT,
    hpcc_origin_ns: ArrayLike = 0,
    group: ArrayLike = NO_GROUP,
    deadline_ns: ArrayLike = 0,
    priority: ArrayLike = 0,
    follows: ArrayLike = 0,
    src_port: ArrayLike = 0,
    syn_port: ArrayLike = 0,
) -> Flows:
    """An item numbers its groups from 0."""
    columns = np.broadcast_arrays(
        *(src, dst, start_ns, size_bytes, rate_bps, stop_ns),
        *(hpcc_port, hpcc_origin_ns, group, deadline_ns, priority, follows, src_port, syn_port),
    )
    return Flows(*(column.astype(np.int64).ravel() for column in columns))  # type: ignore[arg-type]


class Item(Settings):
    start: Instant = 0
    deadline: Period | None = None
    priority: Literal["low", "high"] = "low"

    @abstractmethod
    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows: ...


class Pair(Item):
    src: Name
    dst: Name

    def _ends(self, context: TrafficContext, place: Place) -> tuple[int, int]:
        src = context.host_index(self.src, place.at("src"))
        dst = context.host_index(self.dst, place.at("dst"))
        if src == dst:
            raise place.error(f"{self.src} is both the source and the destination")
        return src, dst


class Arrivals(Item):
    stop: Instant | None = None

    def _draw_starts(
        self,
        context: TrafficContext,
        random: np.random.Generator,
        place: Place,
        *,
        load: float,
        flow_bytes: float,
        flows_at_once: int = 1,
    ) -> NDArray[np.int64]:
        """A Poisson process whose payload bytes fill `load` of all the hosts' links."""
        span_ns = max(0, context.stop_ns(self.start, self.stop, place) - self.start)
        flows = load * context.host_rates_bps.sum() / 8e9 * span_ns / flow_bytes
        context.check_room(flows, place)
        offsets_ns = random.uniform(0, span_ns, random.poisson(flows / flows_at_once))
        return self.start + np.asarray(offsets_ns, np.int64)
