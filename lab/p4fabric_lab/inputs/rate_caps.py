"""Warns of a cap of AC/DC's that no window is small enough to enforce."""

from collections.abc import Iterator

import numpy as np

from p4fabric.units import format_rate
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.paths import ideal_fct_ns, shortest_paths


def unenforceable_caps(experiment: Experiment, place: Place) -> Iterator[str]:
    """By the longest idle round trip of any flow, so that it holds for whichever are capped."""
    acdc, workload = experiment.features.acdc, experiment.workload
    is_tcp = workload.rate_bps == 0
    if not (acdc and is_tcp.any() and any(each.max_rate for each in acdc.classes)):
        return
    frames = experiment.transport.frame_sizes
    paths = shortest_paths(experiment.topology, workload.src[is_tcp], workload.dst[is_tcp])
    round_trip_ns = int(ideal_fct_ns(paths, np.full(is_tcp.sum(), frames.payload), frames).max())
    least_bps = acdc.min_segments * frames.payload * 8 * 10**9 // round_trip_ns
    for index, each in enumerate(acdc.classes):
        if each.max_rate and each.max_rate < least_bps:
            yield place.at("features", "acdc", "classes", index, "max_rate").says(
                f"will be exceeded, as the least window sends {format_rate(least_bps)} or more "
                "on an idle path; a rate_limiter can go lower"
            )
