"""AC/DC's evaluation. Figures are numbered as in the dissertation."""

from collections.abc import Iterator

from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most, near
from p4fabric_lab.reproductions._edge import (
    CUBIC,
    LINUX_BPS,
    SPAN_MS,
    linux_study,
    long_flows,
    median_rtt_us,
    settled_gbps,
)
from p4fabric_lab.reproductions.hpcc.measures import jain_index
from p4fabric_lab.results.parts import Line

PAPER = (
    "He et al., AC/DC TCP: Virtual Congestion Control Enforcement for Datacenter Networks, "
    "SIGCOMM 2016; as chapter 3 of He's dissertation (UW-Madison, 2017)"
)

_SENDERS = 47
_JUMBO = {**CUBIC, "payload": "8960B"}
_PRIORITIES = (1, 1, 0.5, 0.5, 0)
_CAPS_GBPS = (3, 5, 8)


def _incast(senders: int, **keys: object) -> ScenarioKeys:
    ends = [(f"h{n}", "h1") for n in range(2, senders + 2)]
    return long_flows(ends, senders + 1, buffer="9MB", **keys)


def _many_to_one(simulate: Simulate) -> Iterator[Claim | Line]:
    systems: dict[str, ScenarioKeys] = {
        "CUBIC": {},
        "AC/DC": {"features": {"acdc": {}}},
        "DCTCP in the hosts": {"transport": {**CUBIC, "kind": "dctcp", "framing": "tcp"}},
        "CUBIC, 9 KB frames": {"transport": _JUMBO},
        "AC/DC, 9 KB frames, min_segments 1": {
            "transport": _JUMBO,
            "features": {"acdc": {"min_segments": 1}},
        },
    }
    runs = simulate([_incast(_SENDERS, **keys) for keys in systems.values()])
    rtts_us, rates = [median_rtt_us(run) for run in runs], [settled_gbps(run) for run in runs]
    drops = [run.row("SELECT count(*) AS n FROM true_losses")["n"] for run in runs]
    for name, rtt_us, gbps, lost in zip(systems, rtts_us, rates, drops, strict=True):
        yield Line(
            f"{name}: a median round trip of {rtt_us:,.0f} us, {gbps.sum():.2f} Gb/s, "
            f"Jain's index {jain_index(gbps):.3f}, {lost:,} drops."
        )
    yield at_most("packets dropped under AC/DC", 0, drops[1], 0)
    yield at_least("Jain's index under AC/DC", 0.99, jain_index(rates[1]), 0.99)
    yield at_least("median RTT, % less than CUBIC's", 97, 100 * (1 - rtts_us[1] / rtts_us[0]), 90)
    yield at_least("the same with 9 KB frames", 97, 100 * (1 - rtts_us[4] / rtts_us[3]), 90)
    yield near("goodput, over CUBIC's", 1, rates[1].sum() / rates[0].sum(), 0.05)


def _priorities(simulate: Simulate) -> Iterator[Claim | Line]:
    classes = [{"match": {"src": f"h{n}"}, "priority": p} for n, p in enumerate(_PRIORITIES, 2)]
    [run] = simulate([_incast(len(classes), features={"acdc": {"classes": classes}})])
    gbps = settled_gbps(run)[:, 0]
    pairs = zip(_PRIORITIES, gbps, strict=True)
    yield Line(", ".join(f"priority {p}: {rate:.2f} Gb/s" for p, rate in pairs) + ".")
    least_step = min(gbps[:2].min() / gbps[2:4].max(), gbps[2:4].min() / gbps[4])
    yield at_least("goodput over that of the next lower priority", "more", least_step, 1.05)


def _caps(simulate: Simulate) -> Iterator[Claim]:
    caps = [{"acdc": {"classes": [{"max_rate": f"{gbps}Gbps"}]}} for gbps in _CAPS_GBPS]
    runs = simulate([_incast(1, features=features) for features in caps])
    for gbps, run in zip(_CAPS_GBPS, runs, strict=True):
        yield near(f"goodput under a cap of {gbps} Gb/s", gbps, settled_gbps(run).sum(), 0.02)


_SCALED = f"flows last {SPAN_MS} ms, and frames are of 1.5 KB unless it says otherwise."
_ON_LINUX: dict[str, dict[str, object]] = {"CUBIC": {}, "AC/DC": {"acdc": {}}}
STUDIES = (
    Study("3.20", f"An incast of {_SENDERS} senders", _SCALED, _many_to_one),
    Study("3.13", "Priorities", _SCALED, _priorities),
    Study("3.6", "A cap on a flow's rate", "the cap is a rate, not a window.", _caps),
    *(linux_study(target, LINUX_BPS, ("h2", "h3"), _ON_LINUX) for target in ("live", "bmv2")),
)
