"""The items of a scenario's `traffic`, each of which yields flows."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from pydantic import model_validator

from p4fabric_lab.inputs.attacks import NtpAmplification, PortScan
from p4fabric_lab.inputs.coflows import Coflows
from p4fabric_lab.inputs.fields import Count, Fraction, Instant, Name, Rate, Size, validate_one_of
from p4fabric_lab.inputs.hpcc_flows import read_hpcc_flows
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.queries import PartitionAggregate, RequestResponse
from p4fabric_lab.inputs.sizes import load_sizes
from p4fabric_lab.inputs.traffic_items import (
    INCAST_PORT,
    NO_GROUP,
    PRIORITY_NAMES,
    Arrivals,
    Flows,
    Item,
    Pair,
    TrafficContext,
    flows_of,
)

__all__ = ["Flows", "TrafficContext", "load_traffic"]


class _Flow(Pair):
    size: Size

    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows:
        return flows_of(*self._ends(context, place), self.start, self.size)


class _Udp(Pair):
    rate: Rate
    stop: Instant | None = None

    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows:
        src, dst = self._ends(context, place)
        context.check_rate(self.rate, src, place.at("rate"))
        stop_ns = context.stop_ns(self.start, self.stop, place)
        return flows_of(src, dst, self.start, rate_bps=self.rate, stop_ns=stop_ns)


class _Poisson(Arrivals):
    sizes: Any
    load: Fraction

    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows:
        sizes = load_sizes(self.sizes, context.folder, place.at("sizes"))
        starts_ns = self._draw_starts(
            context, random, place, load=self.load, flow_bytes=sizes.mean_bytes
        )
        src, dst = context.draw_pairs(len(starts_ns), random, place)
        return flows_of(src, dst, starts_ns, sizes.draw(len(src), random))


class _Incast(Arrivals):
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
        return flows_of(src, dst, starts_ns[:, np.newaxis], self.size, hpcc_port=INCAST_PORT)


class _Permutation(Item):
    size: Size
    stride: Count | None = None

    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows:
        hosts = len(context.topology.hosts)
        if (self.stride or 1) % hosts == 0:
            raise place.error(f"of {hosts} hosts, each would send to itself")
        context.check_room(hosts, place)
        ring = np.arange(hosts) if self.stride else random.permutation(hosts)
        return flows_of(ring, np.roll(ring, -(self.stride or 1)), self.start, self.size)


class _File(Item):
    """The HPCC simulator's flow.txt."""

    path: str

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_path(cls, value: object) -> object:
        return {"path": value} if isinstance(value, str) else value

    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows:
        file = read_hpcc_flows(context.folder / self.path, context.topology, place, context.notes)
        context.check_room(len(file.src), place)
        return flows_of(
            file.src,
            file.dst,
            self.start + file.start_ns,
            file.size_bytes,
            hpcc_port=file.port,
            hpcc_origin_ns=max(0, file.origin_ns - self.start),
        )


KINDS: dict[str, type[Item]] = {
    "poisson": _Poisson,
    "incast": _Incast,
    "permutation": _Permutation,
    "coflows": Coflows,
    "request_response": RequestResponse,
    "partition_aggregate": PartitionAggregate,
    "flow": _Flow,
    "udp": _Udp,
    "port_scan": PortScan,
    "ntp_amplification": NtpAmplification,
    "file": _File,
}


def load_traffic(
    items: Sequence[object], context: TrafficContext, seed: int, place: Place
) -> Flows:
    """Each item has a random stream of its own, so that changing one leaves the others alone."""
    parts = [flows_of([], [], [])]
    group_kinds: list[str] = []
    for index, value in enumerate(items):
        item, here = validate_one_of(KINDS, value, place.at(index))
        random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index,)))
        part = item.draw(context, random, here)
        if item.deadline:
            part.deadline_ns[:] = item.deadline
        part.priority[:] = PRIORITY_NAMES.index(item.priority)
        group = np.where(part.group == NO_GROUP, NO_GROUP, part.group + len(group_kinds))
        [kind] = (name for name, model in KINDS.items() if type(item) is model)
        group_kinds += [kind] * (part.group.max(initial=NO_GROUP) + 1)
        parts.append(replace(part, group=group))
        context.flows_so_far += len(parts[-1])
        if not len(parts[-1]):
            context.notes.append(here.says("yields no flows"))
    columns = {
        field.name: np.concatenate([getattr(part, field.name) for part in parts])
        for field in fields(Flows)
        if field.name != "group_kinds"
    }
    order = np.argsort(columns["start_ns"], kind="stable")
    if context.duration_ns is not None:
        in_time = columns["start_ns"][order] < context.duration_ns
        if late := np.count_nonzero(~in_time):
            note = f"flows that would start after the duration are left out: {late:,}"
            context.notes.append(place.says(note))
        order = order[in_time]
    in_order = {name: column[order] for name, column in columns.items()}
    return Flows(**in_order, group_kinds=tuple(group_kinds))
