"""DETER's claims: replay is exact, its logs are small, and queues come out nearly as they were."""

import lzma
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.progress import Unwatched
from p4fabric_lab.replay.accuracy import drop_error, queue_differences
from p4fabric_lab.replay.captures import frames_in
from p4fabric_lab.replay.logs import TABLE, Logs, read_logs
from p4fabric_lab.replay.queues import replay_queues
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Study, at_least, at_most
from p4fabric_lab.reproductions._figures import bars, compared
from p4fabric_lab.results.parts import Line, Part
from p4fabric_lab.targets import load_target

PAPER = (
    "Li, Hardware-Software Codesign for High-Performance Cloud Networks, Harvard 2020, "
    "chapter 6 (DETER)"
)
_LINKS = {"rate": "10Gbps", "delay": "1us"}
_DCTCP = {"kind": "dctcp", "framing": "tcp"}
_TRANSPORTS = ("reno", _DCTCP, "cubic", "hpcc", "dcqcn", {"kind": "timely", "recovery": "irn"})
_INCAST = {
    "topology": {"star": {"hosts": 41, **_LINKS}},
    "buffer": "300KB",
    "record": ["connections"],
    "traffic": [{"incast": {"senders": 40, "size": "250KB", "dst": "h41"}}],
    "faults": [{"random_drop": {"link": ["s1", "h41"], "rate": 0.005}}],
}
_WEB_SEARCH = {"poisson": {"sizes": "web_search", "load": 0.3}}
_LONG_RUN = {
    "topology": {"fat_tree": {"k": 4, **_LINKS}},
    "duration": "300ms",
    "buffer": "2MB",
    "transport": _DCTCP,
    "record": ["connections"],
    "traffic": [_WEB_SEARCH],
}
_QUEUES = {
    "topology": {"fat_tree": {"k": 8, **_LINKS}},
    "duration": "20ms",
    "buffer": "2MB",
    "transport": "reno",
    "record": ["connections", "passages"],
    # The paper's 2,400 incasts a second among 1,024 hosts take this share of their links.
    "traffic": [_WEB_SEARCH, {"incast": {"senders": 40, "size": "250KB", "load": 0.01875}}],
}
_CLOCK_ERROR_NS = 5000


def _run(
    keys: ScenarioKeys, captures: Path | None = None
) -> tuple[Experiment, dict[str, pa.Table], Logs]:
    experiment = replace(scenario_from(keys, "deter").experiment, pcap_folder=captures)
    tables = load_target("sim").run(experiment, Unwatched()).tables
    return experiment, tables, read_logs(tables[TABLE], Path(TABLE))


def _exact_share(transport: object) -> Claim:
    """The yardstick is what each host put on its wire, and not the logs' own digests."""
    with TemporaryDirectory() as folder:
        experiment, tables, logs = _run(_INCAST | {"transport": transport}, Path(folder))
        captured = [frame for path in Path(folder).glob("h*_to_*") for frame in frames_in(path)]
    replayed = logs.replayer().replay(np.arange(tables["flows"].num_rows))
    trace = replayed.trace
    made = [trace.frames[at : at + n] for at, n in trace.packets[["offset", "held"]].tolist()]
    share = 100 * replayed.is_exact.mean() * (sorted(made) == sorted(captured))
    name, lost = experiment.transport.name, tables["true_losses"].num_rows
    return at_least(f"exact connections, {name}, {lost:,} packets lost (%)", 100, share, 100)


def _storage() -> Iterator[Claim | Part]:
    with TemporaryDirectory() as folder:
        tables, logs = _run(_LONG_RUN, Path(folder))[1:]
        traces = [path.read_bytes() for path in Path(folder).glob("h*_to_*")]
    packed_bytes = sum(len(lzma.compress(trace, preset=0)) for trace in traces)
    pq.write_table(tables[TABLE], stored := BytesIO())
    replayed = logs.replayer().replay(np.arange(tables["flows"].num_rows))
    share = 100 * stored.tell() / packed_bytes
    yield at_most("logs, of compressed header traces (%)", "2.1 to 3.1", share, 3.1)
    yield at_least("exact connections (%)", 100, 100 * replayed.is_exact.mean(), 100)
    sizes = {"header traces": sum(map(len, traces)), "the same by xz": packed_bytes}
    sizes_kb = {name: size / 1000 for name, size in (sizes | {"logs": stored.tell()}).items()}
    packets = f"{len(replayed.trace.packets):,} packets"
    yield from compared({packets: sizes_kb}, "size (KB)", "What must be kept.", log=True)


def _queues() -> Iterator[Claim | Part]:
    experiment, tables, logs = _run(_QUEUES)
    trace = logs.replayer().replay(np.arange(tables["flows"].num_rows)).trace
    packets, calls = trace.packets, logs.calls
    packets["time_ps"] -= logs.setting.origin_ps
    senders = np.where(
        packets["is_ack"], *(calls[end][packets["flow"]] for end in ("dst_ip", "src_ip"))
    )
    hosts = np.unique(senders, return_inverse=True)[1]
    errors_ns = np.random.default_rng(1).integers(_CLOCK_ERROR_NS, size=len(logs.setting.hosts))
    packets["time_ps"] += errors_ns[hosts] * PS_PER_NS

    tagged = replay_queues(experiment, trace, Unwatched()).tables
    depths, differences = queue_differences(tables["passages"], tagged["passages"])
    yield at_most("queue content difference, mean (MTU)", 0.78, differences.mean(), 1)
    tail = float(np.percentile(differences, 99))
    yield at_most("queue content difference, 99th percentile (MTU)", 5.7, tail, 10)
    truth = tables["true_losses"]
    error = drop_error(truth, tagged["losses"])
    yield at_most("drop error (%)", 2.87, None if error is None else 100 * error, 3)
    packets["is_fate_unknown"] = True
    untagged = replay_queues(experiment, trace, Unwatched()).tables
    error = drop_error(truth, untagged["losses"])
    yield at_least("drop error without tags (%)", 58.3, None if error is None else 100 * error, 10)
    yield Line(
        f"Of {len(packets):,} packets, {truth.num_rows:,} were dropped. "
        f"The queue that a packet found held {depths.mean():.1f} MTU on average."
    )
    ranks = (50, 75, 90, 95, 99, 99.9)
    by_rank = {
        name: {f"p{rank}": float(np.percentile(mtus, rank)) for rank in ranks}
        for name, mtus in {"the queue's depth": depths, "the replay's error": differences}.items()
    }
    yield bars(by_rank, "MTU", "The queue that a packet found, and how far the replay's differs.")


STUDIES = (
    Study(
        "exact",
        "Every connection of a lossy incast replays packet for packet",
        "The engine's transports, and not Linux's. 40 senders of 250 KB.",
        lambda simulate: simulate.map(_exact_share, _TRANSPORTS),
    ),
    Study(
        "storage",
        "Logs beside compressed header traces",
        "Web search at 30% load on 16 hosts, for 300 ms. Only senders capture.",
        lambda simulate: simulate.apart(_storage),
    ),
    Study(
        "queues",
        "Replayed queues at 30% load, with clocks up to 5 us apart",
        "128 hosts for 20 ms, and not 1,024. A queue may take what is free, and not four times it.",
        lambda simulate: simulate.apart(_queues),
    ),
)
