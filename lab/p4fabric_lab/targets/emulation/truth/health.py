"""Tells the emulator's failings apart from the emulated network's."""

from collections import Counter

import numpy as np
import pyarrow as pa

from p4fabric.topology import Port
from p4fabric.units import format_time
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.paths import Integers, ideal_fct_ns, shortest_paths
from p4fabric_lab.targets import EmulatorHealth
from p4fabric_lab.targets.emulation.fabrics.base import LATE_REAL_NS, EmulatedFabric

_TOLERATED_LATE_SHARE = 0.05
_NAMED_LINKS = 3


def drops_table(drops: Counter[Port]) -> pa.Table:
    return pa.table(
        {
            "upstream": pa.array([link.node for link in drops], pa.string()),
            "downstream": pa.array([link.peer for link in drops], pa.string()),
            "packets": pa.array(drops.values(), pa.int64()),
        }
    )


def mark_doubtful(findings: pa.Table, drops: pa.Table) -> pa.Table:
    """To the controller, what the emulator dropped looks like a fault of the link or its end."""
    dropped: Counter[str] = Counter()
    for upstream, downstream, packets in zip(*drops.to_pydict().values(), strict=True):
        for place in (f"{upstream}->{downstream}", f"{downstream}->{upstream}", downstream):
            dropped[place] += packets
    details = [
        f"(doubtful: the emulator itself dropped {packets:,} packets here) {row['detail']}"
        if (packets := dropped[row["place"]])
        else row["detail"]
        for row in findings.to_pylist()
    ]
    column = findings.column_names.index("detail")
    return findings.set_column(column, "detail", pa.array(details, pa.string()))


def round_trip_caveat(experiment: Experiment, lag_ns: int) -> str:
    """A flow that waits for ACKs feels a lateness that is far too small to count as overload."""
    workload, frames = experiment.workload, experiment.transport.frame_sizes
    is_reliable = workload.rate_bps == 0
    if not is_reliable.any():
        return ""
    paths = shortest_paths(experiment.topology, workload.src, workload.dst)
    with np.errstate(invalid="ignore"):
        round_trips_ns = ideal_fct_ns(paths, np.full(len(workload), frames.payload), frames)
    least_ns = int(round_trips_ns[is_reliable & np.isfinite(paths.delay_ns)].min(initial=lag_ns))
    if least_ns >= lag_ns:
        return ""
    return (
        f" That is more than a round trip ({format_time(least_ns)}), so flows may have taken "
        "longer than on a real network. A greater slowdown lessens that."
    )


def assess(fabric: EmulatedFabric, switch_lags_ns: Integers | None = None) -> EmulatorHealth:
    """`switch_lags_ns` has how late each packet left a switch that is not the engine's."""
    slowdown, drops = fabric.experiment.slowdown, fabric.emulator_drops()
    counts = [interface.counts() for interface, _ in fabric.interfaces]
    late_share = sum(c.late for c in counts) / max(1, sum(c.sent for c in counts))
    lag_ns = max(c.max_lag_ps for c in counts) // PS_PER_NS
    if switch_lags_ns is not None and len(switch_lags_ns):
        late_share = max(late_share, float(np.mean(switch_lags_ns * slowdown > LATE_REAL_NS)))
        lag_ns = max(lag_ns, int(switch_lags_ns.max()))

    troubles = []
    if drops:
        worst = [f"{link.node}->{link.peer}" for link, _ in drops.most_common(_NAMED_LINKS)]
        troubles.append(
            f"It dropped {drops.total():,} packets itself, on {', '.join(worst)}"
            f"{' and more' if len(drops) > _NAMED_LINKS else ''}. They are no loss of the "
            "network's, though the controller may report them as such."
        )
    if late_share > _TOLERATED_LATE_SHARE:
        troubles.append(
            f"It sent {late_share:.0%} of packets over {format_time(LATE_REAL_NS / slowdown)} "
            "late, so times are too long."
        )
    elif lag_ns > fabric.jitter_ns:
        troubles.append(
            f"It was held up, and sent packets up to {format_time(lag_ns)} late, which is long "
            "enough for a sender to time out."
        )
    if troubles:
        remedy = f"Lower the rates, or try `--set slowdown={2 * slowdown:.0f}`."
        verdict = " ".join(["The emulator was overloaded.", *troubles, remedy])
    else:
        verdict = (
            f"The emulator kept up: it dropped nothing, and was at most {format_time(lag_ns)} late."
        )
        if not fabric.linux_hosts:
            verdict += round_trip_caveat(fabric.experiment, lag_ns)
    return EmulatorHealth(slowdown, drops.total(), lag_ns, bool(troubles), verdict)
