"""Coflows: flows that start together, and are of use only once the last has ended.

As in Sharma et al., "Programmable Calendar Queues for High-speed Packet Scheduling" (NSDI 2020),
all of a coflow's flows have one deadline: the time that the longest takes on its host's link.
"""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from p4fabric_lab.inputs.fields import Count, Fraction
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.sizes import load_sizes
from p4fabric_lab.inputs.traffic_items import Arrivals, Flows, TrafficContext, flows_of


class Coflows(Arrivals):
    """`sizes` are of whole coflows, each cut at random into `width` flows on average."""

    sizes: Any
    load: Fraction
    width: Annotated[Count, Field(le=10_000)] = 10

    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows:
        sizes = load_sizes(self.sizes, context.folder, place.at("sizes"))
        starts_ns = self._draw_starts(
            context,
            random,
            place,
            load=self.load,
            flow_bytes=sizes.mean_bytes / self.width,
            flows_at_once=self.width,
        )
        count = len(starts_ns)
        group = np.repeat(np.arange(count), random.geometric(1 / self.width, count))
        weights = random.exponential(size=len(group))
        shares = weights / np.bincount(group, weights)[group]
        size_bytes = np.maximum(1, np.rint(shares * sizes.draw(count, random)[group]))
        src, dst = context.draw_pairs(len(group), random, place)
        deadlines_ns = np.zeros(count)
        np.maximum.at(deadlines_ns, group, np.ceil(size_bytes * 8e9 / context.host_rates_bps[src]))
        return flows_of(
            src,
            dst,
            np.sort(starts_ns)[group],
            size_bytes,
            group=group,
            deadline_ns=deadlines_ns[group],
        )
