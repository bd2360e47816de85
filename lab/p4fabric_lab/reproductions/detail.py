"""DeTail's evaluation. Sections and figures are numbered as in the dissertation."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product

from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Line

PAPER = (
    "Zats, Das, Mohan, Borthakur and Katz, DeTail: Reducing the Flow Completion Time Tail in "
    "Datacenter Networks, SIGCOMM 2012; as chapter 5 of Zats's dissertation (Berkeley, 2014)"
)

_PODS, _EDGES, _CORES_PER_AGG, _HOSTS_PER_EDGE = 4, 4, 2, 8
_HOSTS = [f"h{n + 1}" for n in range(_PODS * _EDGES * _HOSTS_PER_EDGE)]
_DELAY = "12760ns"  # the paper's 25 us for a hop, less a full frame's transmission
_FAULTY_LINK = ("agg1", "core1")
_WARM_UP_MS, _SPAN_MS, _DRAIN_MS = 10, 130, 100
_BACKGROUND_FLOW_MS = 8  # 1 MB, at best
_SIZES_KB = (2, 8, 32)
_NEAR = 0.9  # a reduction holds from this share of the paper's
_BUFFER_KB = 12 * 128  # an edge switch's ports have 128 KB each
# The paper's switch pauses a port that holds 8 KB, once the egress queue's 128 KB are full. Ours
# has no queues at ingress, so a port may hold that, and a quarter of the egress queue.
_PAUSE_KB = 8 + 128 // 4

_TCP = {"kind": "reno", "initial_window": 3}  # RFC 5681's
_LOSSLESS = {
    "pfc": {"threshold": _PAUSE_KB / _BUFFER_KB},
    "transport": {**_TCP, "timeout": "200ms"},
}
_SYSTEMS: dict[str, ScenarioKeys] = {
    "flow hashing": {"transport": {**_TCP, "timeout": "10ms"}},
    "packet scatter": {**_LOSSLESS, "features": {"load_balancer": "scatter"}},
    "DeTail": {**_LOSSLESS, "features": {"load_balancer": "detail"}},
}


def _topology(missing: Sequence[str] = ()) -> Mapping[str, object]:
    """128 servers, oversubscribed by two at each of two tiers."""
    links = [(host, f"edge{n // _HOSTS_PER_EDGE + 1}") for n, host in enumerate(_HOSTS)]
    for pod, index in product(range(_PODS), range(_EDGES)):
        agg = f"agg{pod * _EDGES + index + 1}"
        links += [(f"edge{pod * _EDGES + n + 1}", agg) for n in range(_EDGES)]
        links += [(agg, f"core{index * _CORES_PER_AGG + n + 1}") for n in range(_CORES_PER_AGG)]
    return {
        "hosts": _HOSTS,
        "switches": list(dict.fromkeys(peer for _, peer in links)),
        "links": [
            {"ends": list(e), "rate": "1Gbps", "delay": _DELAY} for e in links if e != missing
        ],
    }


def _scenario(system: str, kind: str, queries: ScenarioKeys, **keys: object) -> ScenarioKeys:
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
        **keys,
    }


def _retrievals(system: str, per_second: int, **keys: object) -> ScenarioKeys:
    queries = {"per_second": per_second, "size": [f"{size}KB" for size in _SIZES_KB]}
    return _scenario(system, "request_response", queries, **keys)


def _tail_ms(run: Database, system: str, where: str = "true") -> float:
    """The 99.9th percentile. What did not finish counts against all but flow hashing."""
    end_ns = (_WARM_UP_MS + _SPAN_MS + _DRAIN_MS) * 10**6
    unfinished = f"{end_ns} - start_ns" if system == "flow hashing" else "'inf'::DOUBLE"
    sql = f"""
        SELECT quantile_disc(coalesce(completion_ns, {unfinished}), 0.999) / 1e6 AS tail FROM groups
        WHERE group_id IN (SELECT group_id FROM flows WHERE priority = 'high')
          AND start_ns >= {_WARM_UP_MS * 10**6} AND {where}"""
    return float(run.row(sql)["tail"])


def _compare(
    runs: Mapping[str, Database], parts: Mapping[str, str], paper_percent: float
) -> Iterator[Claim | Line]:
    """The paper's figures are the greatest of several reductions, and so are ours."""
    reductions = []
    for part, where in parts.items():
        tails = {system: _tail_ms(run, system, where) for system, run in runs.items()}
        reductions.append(100 * (1 - tails["DeTail"] / tails["flow hashing"]))
        times = ", ".join(f"{system} {tail:.2f} ms" for system, tail in tails.items())
        yield Line(f"99.9th percentile, {part}: {times} ({reductions[-1]:.0f}% less).")
    metric = "99.9th percentile completion time, % less than flow hashing at best"
    yield at_least(metric, paper_percent, max(reductions), _NEAR * paper_percent)
    losses = {
        name: run.row("SELECT count(*) AS n FROM true_losses")["n"] for name, run in runs.items()
    }
    yield Claim("packets that DeTail loses", 0, losses["DeTail"], not losses["DeTail"], "= 0")
    yield Line(f"Flow hashing lost {losses['flow hashing']:,} packets.")


def _all_to_all(
    paper_percent: float, systems: Sequence[str], keys: ScenarioKeys, simulate: Simulate
) -> Iterator[Claim | Line]:
    runs = simulate([_retrievals(system, 2000, **keys) for system in systems])
    parts = {f"{size} KB": f"size_bytes // 1000 = {size}" for size in _SIZES_KB}
    yield from _compare(dict(zip(systems, runs, strict=True)), parts, paper_percent)


def _workflows(
    paper_percent: float,
    kind: str,
    queries: ScenarioKeys,
    parts: Mapping[str, str],
    simulate: Simulate,
) -> Iterator[Claim | Line]:
    halves = {**queries, "clients": _HOSTS[::2], "servers": _HOSTS[1::2]}
    runs = simulate([_scenario(system, kind, halves) for system in _PAIR])
    yield from _compare(dict(zip(_PAIR, runs, strict=True)), parts, paper_percent)


_PAIR = ("flow hashing", "DeTail")
_DEGRADED = {"faults": [{"degraded_link": {"link": list(_FAULTY_LINK), "rate": "100Mbps"}}]}
_WORKERS = (10, 20, 40)
_SEQUENCES = {"per_second": 350, "sequence": 10, "size": ["2KB", "4KB", "8KB", "16KB", "32KB"]}
_SCALED = f"{_SPAN_MS} ms of traffic, at the paper's highest rate."

STUDIES = (
    Study("5.7", "All-to-all retrievals", _SCALED, partial(_all_to_all, 71, _PAIR, {})),
    Study(
        "5.10",
        "A disconnected link",
        _SCALED,
        partial(_all_to_all, 89, list(_SYSTEMS), {"topology": _topology(_FAULTY_LINK)}),
    ),
    Study("5.11", "A degraded link", _SCALED, partial(_all_to_all, 91, list(_SYSTEMS), _DEGRADED)),
    Study(
        "5.12",
        "Sequential workflows",
        f"{_SPAN_MS} ms of traffic.",
        partial(_workflows, 54, "request_response", _SEQUENCES, {"ten retrievals": "true"}),
    ),
    Study(
        "5.13",
        "Partition-aggregate workflows",
        f"{_SPAN_MS} ms of traffic.",
        partial(
            _workflows,
            88,
            "partition_aggregate",
            {"per_second": 600, "workers": list(_WORKERS), "size": "2KB"},
            {f"{count} servers": f"flows = {2 * count}" for count in _WORKERS},
        ),
    ),
)
