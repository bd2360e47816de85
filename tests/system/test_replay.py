"""Replay, against what the hosts really sent and what the simulator really dropped."""

import json
import lzma
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from p4fabric_engine.replay.streams import Stream
from p4fabric_lab.cli import app
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.progress import Unwatched
from p4fabric_lab.replay.accuracy import drop_error, queue_differences
from p4fabric_lab.replay.captures import frames_in, read_capture
from p4fabric_lab.replay.logs import TABLE, logs_table, read_logs
from p4fabric_lab.replay.retransmissions import retransmissions
from p4fabric_lab.targets import load_target

STAR = {"star": {"hosts": 5, "rate": "10Gbps", "delay": "1us"}}
INCAST = {
    "topology": STAR,
    "buffer": "100KB",
    "transport": "reno",
    "record": ["connections"],
    "traffic": [
        {"incast": {"senders": 4, "size": "300KB", "dst": "h5"}},
        {"flow": {"src": "h5", "dst": "h1", "size": "200KB"}},
        {"udp": {"src": "h2", "dst": "h5", "rate": "1Gbps", "stop": "500us"}},
    ],
    "faults": [{"random_drop": {"link": ["s1", "h5"], "rate": 0.01}}],
}


def record(captures=None, **changes):
    experiment = scenario_from(INCAST | changes, "replay").experiment
    tables = load_target("sim").run(replace(experiment, pcap_folder=captures), Unwatched()).tables
    return tables, read_logs(tables[TABLE], Path("logs"))


def replay_all(logs):
    return logs.replayer().replay(np.arange(logs.flow_count))


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0
    return json.loads(result.stdout) if "json" in words else result.stdout


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    keys = INCAST | {"record": ["connections", "passages"], "faults": []}
    (folder / "incast.yaml").write_text(json.dumps(keys))
    command("run", folder / "incast.yaml", "--out", folder / "run", "--pcap")
    return folder / "run"


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"transport": {"kind": "dctcp", "framing": "tcp"}, "threads": 2},
        {"transport": {"kind": "dctcp", "recovery": "irn"}},
        {"features": {"acdc": {}}},
        {"transport": "hpcc"},
        {"transport": "dcqcn+win"},
        {"transport": "packet_pair"},
    ],
    ids=str,
)
def test_replay_sends_the_frames_that_were_on_the_wire(tmp_path, changes):
    tables, logs = record(tmp_path, **changes)
    replayed = replay_all(logs)
    packets, frames = replayed.trace.packets, replayed.trace.frames
    made = [frames[at : at + held] for at, held in packets[["offset", "held"]].tolist()]
    captured = [frame for path in tmp_path.glob("h*_to_*") for frame in frames_in(path)]
    assert sorted(made) == sorted(captured)
    assert replayed.is_exact.all()
    assert (~packets["has_arrived"]).sum() == tables["true_losses"].num_rows > 0


def test_recording_changes_nothing():
    plain = scenario_from(INCAST | {"record": []}, "replay").experiment
    assert record()[0]["flows"] == load_target("sim").run(plain, Unwatched()).tables["flows"]


def test_sampled_times_are_within_five_microseconds(tmp_path):
    _, logs = record(tmp_path)
    packets = replay_all(logs).trace.packets
    [flow] = np.flatnonzero(logs.calls["src_ip"] == logs.setting.hosts[2].ip)
    own = packets[(packets["flow"] == flow) & ~packets["is_ack"]]
    inferred_ns = (own["time_ps"] - logs.setting.origin_ps) // 1000
    assert abs(inferred_ns - read_capture(tmp_path / "h3_to_s1.pcap").time_ns).max() <= 5001
    assert logs.recording.streams[Stream.SAMPLE_GAP].lengths[2 * flow] < len(own) / 2


def test_a_log_with_a_mark_that_was_not_there_is_not_exact():
    _, logs = record(transport={"kind": "dctcp", "framing": "tcp"})
    arrivals = logs.recording.streams[Stream.ARRIVALS]
    arrivals.values[arrivals.counts[0]] ^= 1
    assert replay_all(logs).is_exact.tolist() == [False, *[True] * 5]


@pytest.mark.parametrize(
    ("link", "until", "expected"),
    [
        (["s1", "h2"], "500us", [("timeout", "lost")]),
        (["s1", "h2"], "1500us", [("timeout", "lost"), ("timeout", "repeat_lost")]),
        (["s1", "h1"], "500us", [("timeout", "ack_lost")]),
    ],
)
def test_a_repeat_is_put_down_to_what_was_really_lost(link, until, expected):
    _, logs = record(
        transport={"kind": "reno", "handshake": False, "timeout": "1ms"},
        traffic=[{"flow": {"src": "h1", "dst": "h2", "size": "100B"}}],
        faults=[{"random_drop": {"link": link, "one_way": True, "rate": 1, "until": until}}],
    )
    repeats = retransmissions(replay_all(logs).trace.packets, goes_back_n=False)
    assert [(each["trigger"], each["cause"]) for each in repeats.to_pylist()] == expected


def test_going_back_n_repeats_what_the_receiver_threw_away():
    tables, logs = record(transport="hpcc", traffic=INCAST["traffic"][1:2])
    repeats = retransmissions(replay_all(logs).trace.packets, goes_back_n=True).to_pylist()
    assert len(repeats) == tables["flows"]["sent_packets"][0].as_py() - 200
    assert {("nak", "lost"), ("nak", "discarded")} <= {(r["trigger"], r["cause"]) for r in repeats}


def test_the_command_shows_a_connection(result, tmp_path):
    assert command("replay", result, "--format", "json")["exact"] == 6
    answer = command("replay", result, "h3,h5", "--out", tmp_path, "--format", "json")
    [flow] = command("query", result, "FROM flows WHERE src = 'h3'", "--format", "json")
    assert (answer["exact"], answer["packets"]) == (True, flow["sent_packets"])
    steps = pq.read_table(tmp_path / "steps.parquet").to_pylist()
    assert steps[0]["window_bytes"] == 10 * 1460
    cut = next(step for step in steps if step["is_recovering"])
    assert cut["window_bytes"] == cut["state_threshold_bytes"]
    assert cut["window_bytes"] <= steps[cut["step"] - 1]["window_bytes"] / 2


def test_queues_come_out_nearly_as_they_were(result):
    answer = command("replay", result, "--queues", "--format", "json")
    assert answer["drop_error"] < 0.1
    assert answer["queue_difference_mtu"] < 2
    assert [each["place"] for each in answer["findings"]] == ["s1->h5"]


def test_captures_give_the_drops_of_the_run(result, tmp_path):
    command(
        "replay", result / "pcap", "--scenario", result.parent / "incast.yaml", "--out", tmp_path
    )
    truth = pq.read_table(result / "true_losses.parquet")
    assert drop_error(truth, pq.read_table(tmp_path / "losses.parquet")) < 0.03


def test_a_queues_difference_is_summed_over_its_flows():
    def passages(*rows):
        names = "flow_id", "time_ns", "left_ns", "bytes"
        same = {"node": "s1", "peer": "h1", "is_ack": False, "ip_id": 0}
        return pa.Table.from_pylist([same | dict(zip(names, row, strict=True)) for row in rows])

    # The last packet finds flow 0's in one, and flow 1's in the other.
    run = passages((0, 0, 20, 1500), (1, 30, 30, 3000), (2, 10, 25, 1500))
    again = passages((0, 30, 30, 1500), (1, 0, 20, 3000), (2, 10, 25, 1500))
    assert sorted(queue_differences(run, again)[1]) == [0, 0, 3]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["99"], "there is no flow 99"),
        (["h1,h9"], "no host 'h9'"),
        (["h3,h4"], "no flow of"),
        (["--queues", "--set", "buffer=1MB"], "buffer: this is not what"),
        (["--out", "{}"], "this would replace"),
    ],
)
def test_bad_input_is_refused(result, words, cause):
    with pytest.raises(BadInputError, match=cause):
        command("replay", result, *(word.format(result) for word in words))


@pytest.mark.parametrize("named_in", ["logs", "apps", "transport"])
def test_the_code_that_a_result_names_is_run_only_if_it_is_trusted(result, tmp_path, named_in):
    folder, code = shutil.copytree(result, tmp_path / "run"), tmp_path / "theirs.py"
    code.write_text("raise KeyError('it ran')")
    if named_in == "logs":
        path = folder / f"{TABLE}.parquet"
        logs = read_logs(pq.read_table(path), path)
        logs = replace(logs, setting=replace(logs.setting, kind=str(code)))
        pq.write_table(logs_table(logs), path)
    else:
        summary = json.loads((folder / "summary.json").read_text())
        summary["overrides"] = [f"apps=[{code}]" if named_in == "apps" else f"transport={code}"]
        (folder / "summary.json").write_text(json.dumps(summary))
    with pytest.raises(BadInputError, match=r"theirs\.py.* only with --trust"):
        command("replay", folder, "--queues")
    with pytest.raises(BadInputError, match="it ran"):
        command("replay", folder, "--queues", "--trust")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version 2"),
        ({"name": "other"}, "lack the row 'digests'"),
        ({"content": b"\xfd7zXZ"}, "damaged"),
        ({"content": lzma.compress(b"\1\0")}, "not of one run"),
    ],
)
def test_logs_of_another_version_or_damaged_are_refused(result, change, cause):
    first, *rest = pq.read_table(result / f"{TABLE}.parquet").to_pylist()
    with pytest.raises(BadInputError, match=cause):
        read_logs(pa.Table.from_pylist([first | change, *rest]), Path("logs"))
