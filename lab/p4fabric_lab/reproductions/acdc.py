"""AC/DC's evaluation. Figures are numbered as in the dissertation."""

from collections.abc import Iterator

from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most, near
from p4fabric_lab.reproductions._edge import CUBIC, SPAN_MS, long_flows, median_rtt_us, settled_gbps
from p4fabric_lab.reproductions._figures import bars, compared, grid
from p4fabric_lab.reproductions._linux import LINUX_BPS, round_trip_studies
from p4fabric_lab.reproductions._measures import count, jain_index, percent_less
from p4fabric_lab.results.parts import Part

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


def _many_to_one(simulate: Simulate) -> Iterator[Claim | Part]:
    large_cubic, large_ours = "CUBIC, 9 KB frames", "AC/DC, 9 KB frames, min_segments 1"
    systems: dict[str, ScenarioKeys] = {
        "CUBIC": {},
        "AC/DC": {"features": {"acdc": {}}},
        "DCTCP in the hosts": {"transport": {**CUBIC, "kind": "dctcp", "framing": "tcp"}},
        large_cubic: {"transport": _JUMBO},
        large_ours: {"transport": _JUMBO, "features": {"acdc": {"min_segments": 1}}},
    }
    runs = simulate.each(systems, _incast(_SENDERS))
    rtts_us = {name: median_rtt_us(run) for name, run in runs.items()}
    rates = {name: settled_gbps(run) for name, run in runs.items()}
    yield at_most("packets dropped under AC/DC", 0, count(runs["AC/DC"], "true_losses"), 0)
    yield at_least("Jain's index under AC/DC", 0.99, jain_index(rates["AC/DC"]), 0.99)
    less = percent_less(rtts_us["AC/DC"], rtts_us["CUBIC"])
    yield at_least("median RTT, % less than CUBIC's", 97, less, 90)
    less = percent_less(rtts_us[large_ours], rtts_us[large_cubic])
    yield at_least("the same with 9 KB frames", 97, less, 90)
    yield near("goodput, over CUBIC's", 1, rates["AC/DC"].sum() / rates["CUBIC"].sum(), 0.05)
    yield bars({"RTT": rtts_us}, "median round trip (us)", "Probes beside the incast.")
    table = {
        name: {
            "median RTT (us)": rtts_us[name],
            "goodput (Gb/s)": rates[name].sum(),
            "Jain's index": jain_index(rates[name]),
            "drops": count(run, "true_losses"),
        }
        for name, run in runs.items()
    }
    yield grid(table, "with")


def _priorities(simulate: Simulate) -> Iterator[Claim | Part]:
    classes = [{"match": {"src": f"h{n}"}, "priority": p} for n, p in enumerate(_PRIORITIES, 2)]
    [run] = simulate([_incast(len(classes), features={"acdc": {"classes": classes}})])
    gbps = settled_gbps(run)[:, 0]
    flows = {f"h{n + 2}, priority {p}": gbps[n] for n, p in enumerate(_PRIORITIES)}
    yield from compared({"AC/DC": flows}, "goodput (Gb/s)", "Five flows into one port.")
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
    *round_trip_studies(LINUX_BPS, ("h2", "h3"), _ON_LINUX),
)
