"""DeTail's evaluation. Sections and figures are numbered as in the dissertation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_most, nearly_reaches
from p4fabric_lab.reproductions._figures import compared
from p4fabric_lab.reproductions._measures import FOR_EVER, count, number, percent_less, percentile
from p4fabric_lab.reproductions._oversubscribed import EDGE_PORTS, HOSTS, fat_tree
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Line, Part

PAPER = (
    "Zats, Das, Mohan, Borthakur and Katz, DeTail: Reducing the Flow Completion Time Tail in "
    "Datacenter Networks, SIGCOMM 2012; as chapter 5 of Zats's dissertation (Berkeley, 2014)"
)

_DELAY = "12760ns"  # the paper's 25 us for a hop, less a full frame's transmission
_FAULTY_LINK = ("agg1", "core1")
_WARM_UP_MS, _SPAN_MS, _DRAIN_MS = 10, 130, 100
_BACKGROUND_FLOW_MS = 8  # 1 MB, at best
_SIZES_KB = (2, 8, 32)
_BUFFER_KB = EDGE_PORTS * 128  # an edge switch's ports have 128 KB each
# The paper's switch pauses a port that holds 8 KB, once the egress queue's 128 KB are full. Ours
# has no queues at ingress, so a port may hold that, and a quarter of the egress queue.
_PAUSE_KB = 8 + 128 // 4

_TCP = {"kind": "reno", "initial_window": 3}  # RFC 5681's
_LOSSLESS = {
    "pfc": {"threshold": _PAUSE_KB / _BUFFER_KB},
    "transport": {**_TCP, "timeout": "200ms"},
}
_LOSSY = {"transport": {**_TCP, "timeout": "10ms"}}
_HASHING, _SCATTER, _DETAIL = "flow hashing", "packet scatter", "DeTail"
_SHALLOW = "flow hashing with queues of at most 128 KB"  # which shows what drops cost; no claim
_SYSTEMS: dict[str, ScenarioKeys] = {
    _HASHING: _LOSSY,
    _SHALLOW: {**_LOSSY, "buffer": "256KB"},
    _SCATTER: {**_LOSSLESS, "features": {"load_balancer": "scatter"}},
    _DETAIL: {**_LOSSLESS, "features": {"load_balancer": "detail"}},
}
_RESENT = """
    SELECT avg((sent_packets > delivered_packets)::INT) FROM flows
    WHERE priority = 'high' AND size_bytes >= 1000"""


def _topology(missing: Sequence[str] = ()) -> Mapping[str, object]:
    return fat_tree("1Gbps", _DELAY, _DELAY, missing)


def _scenario(system: str, kind: str, queries: ScenarioKeys) -> ScenarioKeys:
    """On average a server also fetches one megabyte after another, at low priority."""
    end_ms = _WARM_UP_MS + _SPAN_MS
    background = {"size": "1MB", "per_second": 1000, "stop": "1ms"}
    return {
        "topology": _topology(),
        "duration": f"{end_ms + _DRAIN_MS}ms",
        "buffer": f"{_BUFFER_KB}KB",
        "traffic": [
            {kind: {**queries, "priority": "high", "stop": f"{end_ms}ms"}},
            {"request_response": {**background, "sequence": end_ms // _BACKGROUND_FLOW_MS}},
        ],
        **_SYSTEMS[system],
    }


def _hashes(system: str) -> bool:
    return system in (_HASHING, _SHALLOW)


def _tail_ms(run: Database, system: str, where: str = "true") -> float:
    """The 99.9th percentile. What did not finish counts against all but flow hashing."""
    end_ns = (_WARM_UP_MS + _SPAN_MS + _DRAIN_MS) * 10**6
    unfinished = f"{end_ns} - start_ns" if _hashes(system) else FOR_EVER
    chosen = f"""group_id IN (SELECT group_id FROM flows WHERE priority = 'high')
                 AND start_ns >= {_WARM_UP_MS * 10**6} AND {where}"""
    return percentile(run, f"coalesce(completion_ns, {unfinished}) / 1e6", 99.9, chosen, "groups")


def _compare(
    scenario_of: Callable[[str], ScenarioKeys],
    systems: Sequence[str],
    parts: Mapping[str, str],
    paper_percent: float,
    simulate: Simulate,
) -> Iterator[Claim | Part]:
    """The paper's figures are the greatest of several reductions, and so are ours."""
    runs = simulate.each({system: scenario_of(system) for system in systems})
    tails = {
        system: {part: _tail_ms(run, system, where) for part, where in parts.items()}
        for system, run in runs.items()
    }
    best = max(percent_less(tails[_DETAIL][part], tails[_HASHING][part]) for part in parts)
    metric = "99.9th percentile completion time, % less than flow hashing at best"
    yield nearly_reaches(metric, paper_percent, best)
    yield at_most("packets that DeTail loses", 0, count(runs[_DETAIL], "true_losses"), 0)
    yield from compared(tails, "99.9th percentile (ms)", "Completion times of queries.")
    for system in filter(_hashes, systems):
        share = number(runs[system], _RESENT)
        yield Line(f"Under {system}, {share:.2%} of responses had a packet sent again.")


def _retrievals(
    paper_percent: float, systems: Sequence[str], **keys: object
) -> Callable[[Simulate], Iterator[Claim | Part]]:
    queries = {"per_second": 2000, "size": [f"{size}KB" for size in _SIZES_KB]}

    def scenario_of(system: str) -> ScenarioKeys:
        return {**_scenario(system, "request_response", queries), **keys}

    parts = {f"{size} KB": f"size_bytes // 1000 = {size}" for size in _SIZES_KB}
    return partial(_compare, scenario_of, systems, parts, paper_percent)


def _workflows(
    paper_percent: float, kind: str, queries: ScenarioKeys, parts: Mapping[str, str]
) -> Callable[[Simulate], Iterator[Claim | Part]]:
    halves = {**queries, "clients": HOSTS[::2], "servers": HOSTS[1::2]}
    scenario_of = partial(_scenario, kind=kind, queries=halves)
    return partial(_compare, scenario_of, _WITH_SHALLOW, parts, paper_percent)


_WITH_SHALLOW, _WITH_SCATTER = (_HASHING, _DETAIL, _SHALLOW), (_HASHING, _DETAIL, _SCATTER)
_DEGRADED = {"degraded_link": {"link": list(_FAULTY_LINK), "rate": "100Mbps"}}
_WORKERS = (10, 20, 40)
_SEQUENCES = {"per_second": 350, "sequence": 10, "size": ["2KB", "4KB", "8KB", "16KB", "32KB"]}
_PARTITIONS = {"per_second": 600, "workers": list(_WORKERS), "size": "2KB"}
_BY_WORKERS = {f"{count} servers": f"flows = {2 * count}" for count in _WORKERS}
_SCALED = (
    f"{_SPAN_MS} ms of traffic, at the paper's highest rate. Our switch shares its buffer among "
    "ports, and keeps room for each priority, so flow hashing loses fewer queries than the paper's."
)

STUDIES = (
    Study("5.7", "All-to-all retrievals", _SCALED, _retrievals(71, _WITH_SHALLOW)),
    Study(
        "5.10",
        "A disconnected link",
        _SCALED,
        _retrievals(89, _WITH_SCATTER, topology=_topology(_FAULTY_LINK)),
    ),
    Study("5.11", "A degraded link", _SCALED, _retrievals(91, _WITH_SCATTER, faults=[_DEGRADED])),
    Study(
        "5.12",
        "Sequential workflows",
        _SCALED,
        _workflows(54, "request_response", _SEQUENCES, {"ten retrievals": "true"}),
    ),
    Study(
        "5.13",
        "Partition-aggregate workflows",
        _SCALED,
        _workflows(88, "partition_aggregate", _PARTITIONS, _BY_WORKERS),
    ),
)
