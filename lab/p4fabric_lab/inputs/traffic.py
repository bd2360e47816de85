"""The items of a scenario's `traffic`, each of which yields flows."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import model_validator

from p4fabric.settings import Settings
from p4fabric.topology import Topology
from p4fabric.units import format_rate
from p4fabric.workload import Workload
from p4fabric_lab.inputs.fields import Count, Fraction, Instant, Name, Rate, Size, validate_one_of
from p4fabric_lab.inputs.hpcc_flows import read_hpcc_flows
from p4fabric_lab.inputs.nodes import find_host
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.sizes import load_sizes
from p4fabric_lab.limits import MAX_FLOWS

# The HPCC simulator's scripts tell the two kinds of flow apart by these.
_ORDINARY_PORT = 100
_INCAST_PORT = 200


@dataclass(frozen=True)
class Flows(Workload):
    """With what fct.txt says of each: its port, and the HPCC simulator's clock at our time 0."""

    hpcc_port: NDArray[np.int64]
    hpcc_origin_ns: NDArray[np.int64]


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

    def check_room(self, flows: float, place: Place) -> None:
        if (total := self.flows_so_far + flows) > MAX_FLOWS:
            raise place.error(f"about {total:,.0f} flows are over the limit of {MAX_FLOWS:,}")

    def stop_ns(self, start_ns: int, stop_ns: int | None, place: Place) -> int:
        """When traffic that has no end of its own stops."""
        if stop_ns is not None and stop_ns <= start_ns:
            raise place.at("stop").error("traffic must stop after it starts")
        ends_ns = [end for end in (stop_ns, self.duration_ns) if end is not None]
        if not ends_ns:
            raise place.error("this never ends; give it a `stop`, or the scenario a `duration`")
        return min(ends_ns)


def _flows(
    src: ArrayLike,
    dst: ArrayLike,
    start_ns: ArrayLike,
    size_bytes: ArrayLike = 0,
    rate_bps: ArrayLike = 0,
    stop_ns: ArrayLike = 0,
    hpcc_port: ArrayLike = _ORDINARY_PORT,
    hpcc_origin_ns: ArrayLike = 0,
) -> Flows:
    columns = np.broadcast_arrays(
        src, dst, start_ns, size_bytes, rate_bps, stop_ns, hpcc_port, hpcc_origin_ns
    )
    return Flows(*(column.astype(np.int64).ravel() for column in columns))


class _Item(Settings):
    start: Instant = 0

    @abstractmethod
    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows: ...


class _Pair(_Item):
    src: Name
    dst: Name

    def _ends(self, context: TrafficContext, place: Place) -> tuple[int, int]:
        src = context.host_index(self.src, place.at("src"))
        dst = context.host_index(self.dst, place.at("dst"))
        if src == dst:
            raise place.error(f"{self.src} is both the source and the destination")
        return src, dst


class _Flow(_Pair):
    size: Size

    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows:
        return _flows(*self._ends(context, place), self.start, self.size)


class _Udp(_Pair):
    rate: Rate
    stop: Instant | None = None

    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows:
        src, dst = self._ends(context, place)
        if self.rate > (link_bps := context.host_rates_bps[src]):
            cause = (
                f"{format_rate(self.rate)} is more than {self.src}'s {format_rate(link_bps)} link"
            )
            raise place.at("rate").error(cause)
        stop_ns = context.stop_ns(self.start, self.stop, place)
        return _flows(src, dst, self.start, rate_bps=self.rate, stop_ns=stop_ns)


class _Arrivals(_Item):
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


class _Poisson(_Arrivals):
    sizes: str
    load: Fraction

    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows:
        rates_bps = context.host_rates_bps
        hosts = len(rates_bps)
        if hosts < 2:
            raise place.error("traffic needs at least two hosts")
        sizes = load_sizes(self.sizes, context.folder, place.at("sizes"))
        starts_ns = self._draw_starts(
            context, random, place, load=self.load, flow_bytes=sizes.mean_bytes
        )
        src = random.choice(hosts, len(starts_ns), p=rates_bps / rates_bps.sum())
        dst = (src + random.integers(1, hosts, len(src))) % hosts
        return _flows(src, dst, starts_ns, sizes.draw(len(src), random))


class _Incast(_Arrivals):
    senders: Count
    size: Size
    load: Fraction | None = None
    dst: Name | None = None

    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows:
        hosts = len(context.topology.hosts)
        if self.senders >= hosts:
            cause = (
                f"{self.senders} senders and a receiver need more than the {hosts} hosts there are"
            )
            raise place.at("senders").error(cause)
        if self.load is not None:
            starts_ns = self._draw_starts(
                context,
                random,
                place,
                load=self.load,
                flow_bytes=self.size,
                flows_at_once=self.senders,
            )
        elif self.stop is None:
            starts_ns = np.array([self.start])
        else:
            raise place.at("stop").error(
                "without a `load` there is one incast, and nothing to stop"
            )
        dst = random.integers(0, hosts, (len(starts_ns), 1))
        if self.dst is not None:
            dst[:] = context.host_index(self.dst, place.at("dst"))
        others = [random.choice(hosts - 1, self.senders, replace=False) for _ in starts_ns]
        src = (dst + 1 + np.reshape(others, (-1, self.senders))) % hosts
        return _flows(src, dst, starts_ns[:, np.newaxis], self.size, hpcc_port=_INCAST_PORT)


class _File(_Item):
    """The HPCC simulator's flow.txt."""

    path: str

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_path(cls, value: object) -> object:
        return {"path": value} if isinstance(value, str) else value

    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows:
        file = read_hpcc_flows(context.folder / self.path, context.topology, place, context.notes)
        context.check_room(len(file.src), place)
        return _flows(
            file.src,
            file.dst,
            self.start + file.start_ns,
            file.size_bytes,
            hpcc_port=file.port,
            hpcc_origin_ns=max(0, file.origin_ns - self.start),
        )


_KINDS: dict[str, type[_Item]] = {
    "poisson": _Poisson,
    "incast": _Incast,
    "flow": _Flow,
    "udp": _Udp,
    "file": _File,
}


def load_traffic(
    items: Sequence[object], context: TrafficContext, seed: int, place: Place
) -> Flows:
    """Each item has a random stream of its own, so that changing one leaves the others alone."""
    parts = [_flows([], [], [])]
    for index, value in enumerate(items):
        item, here = validate_one_of(_KINDS, value, place.at(index))
        random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index,)))
        parts.append(item.draw(context, random, here))
        context.flows_so_far += len(parts[-1])
        if not len(parts[-1]):
            context.notes.append(here.says("yields no flows"))
    columns = {
        field.name: np.concatenate([getattr(part, field.name) for part in parts])
        for field in fields(Flows)
    }
    order = np.argsort(columns["start_ns"], kind="stable")
    if context.duration_ns is not None:
        in_time = columns["start_ns"][order] < context.duration_ns
        if late := np.count_nonzero(~in_time):
            note = f"flows that would start after the duration are left out: {late:,}"
            context.notes.append(place.says(note))
        order = order[in_time]
    return Flows(**{name: column[order] for name, column in columns.items()})
