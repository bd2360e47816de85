"""`p4fabric replay`: a run's connections from its logs, or queues from those or from captures."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import AddressValueError, IPv4Address
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from p4fabric.topology import Topology
from p4fabric_engine.replay.replayer import Replayed
from p4fabric_engine.replay.streams import Stream
from p4fabric_lab.errors import BadInputError, suggest
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.scenario import load_for_repeat, untrusted
from p4fabric_lab.inputs.transport import BUILT_IN
from p4fabric_lab.progress import Phases
from p4fabric_lab.replay.connection_report import in_full, overview
from p4fabric_lab.replay.logs import TABLE, Logs, read_logs
from p4fabric_lab.replay.pcaps import read_captures
from p4fabric_lab.replay.queue_report import describe_queues
from p4fabric_lab.replay.queues import replay_queues
from p4fabric_lab.replay.retransmissions import retransmissions
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.diagnosis import Diagnosis
from p4fabric_lab.results.flow_choice import flow_condition
from p4fabric_lab.results.folder import stored_summary
from p4fabric_lab.results.fragments import UNREADABLE, open_fragment
from p4fabric_lab.results.stored import open_result
from p4fabric_lab.results.tables import links_table
from p4fabric_lab.snapshots import WITHOUT_TRAFFIC
from p4fabric_lab.targets.compilation import CompilationNotices

_BATCH_PACKETS = 500_000


@dataclass(frozen=True)
class Run:
    folder: Path
    is_trusted: bool
    summary: dict[str, Any]
    database: Database
    logs: Logs

    @staticmethod
    def at(folder: Path, *, is_trusted: bool) -> "Run":
        database, summary = open_result(folder), stored_summary(folder) or {}
        if "runs" in summary:
            raise BadInputError(f"{folder}: this is a sweep; name one of the folders in its runs/")
        if TABLE not in summary.get("tables", ()):
            raise BadInputError(f"{folder}: it has no logs; run with `record: [connections]`")
        path = folder / f"{TABLE}.parquet"
        try:
            logs = read_logs(open_fragment(path).to_table(), path)
        except UNREADABLE as error:
            raise BadInputError(f"{path}: the logs cannot be read: {error}") from None
        has_flows = {"flows", "hosts", "links"} <= set(database.names)
        if not has_flows or database.row("SELECT count(*) n FROM flows")["n"] != logs.flow_count:
            raise BadInputError(f"{path}: the other tables of its run are not beside it")
        if logs.setting.kind not in BUILT_IN and not is_trusted:
            raise untrusted(Place.of(path), logs.setting.kind)
        return Run(folder, is_trusted, summary, database, logs)

    def table(self, rows: str) -> pa.Table:
        return pa.table(self.database.connection.sql(f"FROM {rows}"))

    def repeats(self, replayed: Replayed) -> pa.Table:
        goes_back_n = self.logs.setting.transport["carrier"] == "go_back_n"
        return retransmissions(replayed.trace.packets, goes_back_n=goes_back_n)


def replay_one(run: Run, flow: str) -> tuple[Diagnosis, bool]:
    """And whether it was exact. Of several flows that fit, it takes the slowest."""
    condition = flow_condition(flow, run.database)
    condition = f"flow_id = {int(flow)}" if flow.isdecimal() else condition
    order = "fct_ns / ideal_fct_ns DESC NULLS FIRST, flow_id"
    row = run.table(f"flows WHERE {condition} ORDER BY ideal_fct_ns IS NULL, {order} LIMIT 1")
    if not row.num_rows:
        raise BadInputError(f"FLOW: no flow of {run.folder} fits {flow!r}")
    with Phases() as phases, CompilationNotices(phases):
        replayed = run.logs.replayer().replay(row["flow_id"].to_numpy(), with_steps=True)
    row = row.append_column("exact", pa.array(replayed.is_exact))
    return in_full(run.logs, row, replayed, run.repeats(replayed)), bool(replayed.is_exact.all())


def replay_all(run: Run) -> tuple[Diagnosis, bool]:
    count, batches = run.logs.flow_count, []
    is_exact = np.zeros(count, bool)
    batch_of = run.logs.recording.streams[Stream.ACTIONS].lengths[::2].cumsum() // _BATCH_PACKETS
    with Phases() as phases, CompilationNotices(phases) as progress:
        progress.stage("Replaying the connections")
        replayer = run.logs.replayer()
        for batch in np.split(np.arange(count), np.flatnonzero(np.diff(batch_of)) + 1):
            replayed = replayer.replay(batch)
            is_exact[batch] = replayed.is_exact
            batches.append(run.repeats(replayed))
    repeats = pa.concat_tables(batches)
    repeats = repeats.filter(is_exact[repeats["flow_id"].to_numpy()])
    flows = run.table("flows ORDER BY flow_id").append_column("exact", pa.array(is_exact))
    return overview(run.logs, flows, repeats), bool(is_exact.all())


def _fabric(scenario: str, overrides: Sequence[str], *, is_trusted: bool) -> Experiment:
    experiment = load_for_repeat(scenario, overrides, is_trusted=is_trusted)
    if experiment.queue_model:
        raise BadInputError(f"{scenario}: queue_model: replay needs the switches' own queues")
    return experiment


def replay_logged_queues(
    run: Run, scenario: str | None, overrides: Sequence[str]
) -> tuple[Diagnosis, bool]:
    name, setting = scenario or str(run.summary.get("scenario")), run.logs.setting
    if not scenario and not Path(name).is_file():
        raise BadInputError(f"{run.folder}: its scenario, {name}, is not there; give --scenario")
    changes = [*run.summary.get("overrides", ()), *overrides]
    experiment = _fabric(name, changes, is_trusted=run.is_trusted)
    is_same = {
        "topology": links_table(experiment.topology).to_pylist() == run.table("links").to_pylist()
        and [int(host.ip) for host in experiment.topology.hosts] == [h.ip for h in setting.hosts],
        "buffer": experiment.buffer_bytes == setting.buffer_bytes,
        "seed": experiment.seed == setting.seed,
    }
    for key in (key for key in is_same if not is_same[key]):
        raise BadInputError(f"{name}: {key}: this is not what {run.folder} was run with")
    with Phases() as phases, CompilationNotices(phases) as progress:
        progress.stage("Replaying the connections")
        replayed = run.logs.replayer().replay(np.arange(run.logs.flow_count))
        replayed.trace.packets["time_ps"] -= setting.origin_ps
        replay = replay_queues(experiment, replayed.trace, progress)
    inexact = int((~replayed.is_exact).sum())
    notes = [f"{inexact:,} of the connections did not replay exactly"] if inexact else []
    truth: dict[str, pa.Table] = {
        n: run.table(n) for n in ("true_losses", "passages") if n in run.database.names
    }
    return describe_queues(replay, run.table("flows"), notes, truth), not inexact


def _addresses(assignments: Sequence[str], topology: Topology) -> dict[str, IPv4Address]:
    addresses = {}
    for host, _, text in (each.partition("=") for each in assignments):
        if host not in topology.host_by_name:
            choices = suggest(host, topology.host_by_name)
            raise BadInputError(f"--address: there is no host {host!r}; {choices}")
        try:
            addresses[host] = IPv4Address(text)
        except AddressValueError:
            raise BadInputError(f"--address: expected {host}=IPv4, not {text!r}") from None
    owners: dict[IPv4Address, str] = {}
    for each in topology.hosts:
        if (other := owners.setdefault(addresses.get(each.name, each.ip), each.name)) != each.name:
            raise BadInputError(f"--address: {other} and {each.name} have the same; give both")
    return addresses


def replay_captured_queues(
    folder: Path, scenario: str, overrides: Sequence[str], addresses: Sequence[str], mtu_bytes: int
) -> Diagnosis:
    experiment = _fabric(scenario, [*overrides, *WITHOUT_TRAFFIC], is_trusted=True)
    topology = experiment.topology
    real = _addresses(addresses, topology)
    captured = read_captures(folder, topology, real, mtu_bytes)
    with Phases() as phases, CompilationNotices(phases) as progress:
        replay = replay_queues(experiment, captured.trace, progress)
    hosts = {int(host.ip): host for host in topology.hosts}
    columns: dict[str, object] = {"flow_id": np.arange(len(captured.flows["proto"]))}
    columns |= captured.flows
    for end in ("src", "dst"):
        own = [hosts[ip] for ip in captured.flows[f"{end}_ip"].tolist()]
        columns |= {end: [host.name for host in own], f"{end}_ip": [str(host.ip) for host in own]}
    return describe_queues(replay, pa.table(columns), captured.notes, {})
