"""What the experiments on AC/DC and on the rate limiters measure, and how."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most
from p4fabric_lab.reproductions.hpcc.measures import goodput_gbps
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Line
from p4fabric_lab.targets.emulation.requirements import SHELL_PACKAGES, missing_packages, obstacle

CUBIC = {"kind": "cubic", "timeout": "10ms"}  # the papers' RTOmin
SPAN_MS = 300
LINUX_BPS = 4 * 10**6  # which a busy BMv2 still carries
_HALF_NS = SPAN_MS * 10**6 // 2
_PROBE_BYTES = 1
_LINUX_S, _FILE_BYTES = 10, 10**7


def long_flows(ends: Sequence[tuple[str, str]], hosts: int, **keys: object) -> ScenarioKeys:
    """On one switch of 10 Gb/s. In the second half, probes go the first flow's way."""
    flows = [{"src": src, "dst": dst, "size": "1GB"} for src, dst in ends]
    probes = [
        {**flows[0], "size": f"{_PROBE_BYTES}B", "start": f"{ms}ms"}
        for ms in range(SPAN_MS // 2, SPAN_MS * 5 // 6)
    ]
    return {
        "topology": {"star": {"hosts": hosts, "rate": "10Gbps", "delay": "5us"}},
        "duration": f"{SPAN_MS}ms",
        "transport": CUBIC,
        "record": ["throughput"],
        "queue_interval": "10ms",
        "traffic": [{"flow": flow} for flow in (*flows, *probes)],
        **keys,
    }


def median_rtt_us(run: Database) -> float:
    """A probe takes two round trips, as it has a handshake. One that was repeated gives none."""
    sql = f"""SELECT quantile_disc(fct_ns, 0.5) / 2000 AS us
              FROM flows WHERE size_bytes = {_PROBE_BYTES} AND sent_packets = 2"""
    return float(run.row(sql)["us"])


def settled_gbps(run: Database) -> NDArray[np.float64]:
    """The goodput of each long flow in the second half, as a column."""
    sql = f"SELECT flow_id FROM flows WHERE size_bytes > {_PROBE_BYTES} ORDER BY flow_id"
    return goodput_gbps(run, _HALF_NS, 2 * _HALF_NS)[[row["flow_id"] for row in run.rows(sql)], 1:]


def linux_study(
    target: str,
    link_bps: int,
    senders: Sequence[str],
    features: Mapping[str, Mapping[str, object]],
) -> Study:
    """`features` has those of the baseline and then of the system, each by its name."""

    def run(_: Simulate) -> Iterator[Claim | Line]:
        ratio = errors = intact = None
        if reason := obstacle(target) or missing_packages(SHELL_PACKAGES):
            yield Line(f"This cannot be measured here: the {target} target {reason}.", "warning")
        else:
            # This loads Mininet.
            from p4fabric_lab.targets.emulation.linux_tcp import Trial, try_linux_tcp

            star = {"hosts": len(senders) + 1, "rate": f"{link_bps}bps", "delay": "1ms"}
            trials: list[Trial] = []
            for name, each in features.items():
                keys = {"topology": {"star": star}, "buffer": "2MB", "features": each}
                size = _FILE_BYTES if trials else 0
                trial = try_linux_tcp(
                    target, keys, senders, "h1", seconds=_LINUX_S, file_bytes=size
                )
                trials.append(trial)
                yield Line(
                    f"{name}: a median round trip of {trial.median_rtt_ms:g} ms, "
                    f"{sum(trial.goodputs_bps) / 1e6:.2f} Mb/s, "
                    f"{trial.retransmissions} retransmissions. {trial.health.verdict}",
                    "warning" if trial.health.overloaded else "plain",
                )
            before, after = trials
            ratio, errors = before.median_rtt_ms / after.median_rtt_ms, after.checksum_errors
            intact = int(after.file_is_intact)
        yield at_least("median RTT under load, times less", "not in the paper", ratio, 5)
        yield at_most("checksum errors", "not in the paper", errors, 0)
        yield at_least("files of 10 MB that arrive intact, of 1", "not in the paper", intact, 1)

    scaled = f"{LINUX_BPS // 10**6} Mb/s, for {_LINUX_S} real seconds."
    return Study(target, f"Linux's CUBIC and iperf3, on {target}", scaled, run)
