"""`live` and `bmv2`, as a user runs them. Nothing here depends on the machine being idle."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from scapy.layers.inet import IP, UDP
from scapy.utils import rdpcap

from p4fabric.layers.loss_radar import LossTag
from p4fabric_lab.targets.emulation.requirements import SHELL_PACKAGES, missing_packages, obstacle
from support.radar_runs import PACKET, leaf_spine, rows, udp

COMMAND = Path(sys.executable).with_name("p4fabric")
TIMEOUT_S = 480  # a first run compiles
STAR = {"star": {"hosts": 2, "rate": "10Mbps", "delay": "5ms"}}


def needing(target):
    reason = obstacle(target) or missing_packages(SHELL_PACKAGES)
    return pytest.mark.skipif(bool(reason), reason=f"the {target} target {reason}")


LIVE, BMV2 = (pytest.param(target, marks=needing(target)) for target in ("live", "bmv2"))


def write(folder, scenario):
    (folder / "s.yaml").write_text(json.dumps(scenario))
    return folder / "s.yaml"


def p4fabric(*arguments, script=""):
    done = subprocess.run(
        [COMMAND, *arguments], input=script, capture_output=True, text=True, timeout=TIMEOUT_S
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


class Prompt:
    def __init__(self, process):
        self.process = process

    def say(self, script):
        """All that was printed, up to the end of these commands."""
        print(f"{script}\npy 'over' + ' to you'", file=self.process.stdin, flush=True)
        said = ""
        while "over to you" not in (line := self.process.stdout.readline()):
            assert line, said
            said += line
        return said


@contextmanager
def started(*arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([COMMAND, *arguments], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def shell(path, target):
    with started("shell", path, "--target", target) as process:
        yield Prompt(process)
        said = process.communicate("exit\n", TIMEOUT_S)[0]
        assert process.returncode == 0, said


@pytest.fixture(scope="module", params=["sim", LIVE, BMV2])
def result(request, tmp_path_factory):
    """A gray link, a black hole and an overloaded port, at a thousandth of their speed."""
    folder = tmp_path_factory.mktemp(request.param)
    scenario = {
        "topology": leaf_spine("2Gbps", leaves=3, spines=1),
        "duration": "1500us",
        "slowdown": 1000,
        "buffer": "40KB",
        "features": {"loss_radar": {}, "flow_radar": {}},
        "record": ["queues"],
        "traffic": [
            udp("h1", "h3", "1.5Gbps"),
            udp("h4", "h3", "1.5Gbps"),
            udp("h2", "h5", "100Mbps"),
            {"flow": {"src": "h6", "dst": "h1", "size": "20KB"}},
        ],
        "faults": [
            {"random_drop": {"link": ["leaf1", "spine1"], "rate": "10%", "one_way": True}},
            {"blackhole": {"switch": "leaf3", "dst": "h5"}},
        ],
    }
    out = folder / "out"
    p4fabric("run", write(folder, scenario), "--target", request.param, "--out", out, "--pcap")
    return out


def table(result, name):
    return pq.read_table(result / f"{name}.parquet")


def test_every_lost_packet_is_named_with_its_link(result):
    truth = table(result, "true_losses")
    assert rows(table(result, "losses"), *PACKET) == rows(truth, *PACKET)
    # A switch that the machine holds up may overflow elsewhere too.
    assert set(rows(truth, "upstream", "downstream", "cause")) >= {
        ("leaf1", "spine1", "random"),
        ("spine1", "leaf3", "blackhole"),
        ("leaf2", "h3", "congestion"),
    }


def test_each_datagram_is_delivered_or_truly_lost(result):
    truth = table(result, "true_losses").filter(pc.field("dst_port") == 5001)
    lost = Counter(truth["src_ip"].to_pylist())
    flows = [flow for flow in table(result, "flows").to_pylist() if flow["kind"] == "udp"]
    assert [flow["sent_packets"] for flow in flows] == pytest.approx([270, 270, 18], abs=1)
    for flow in flows:
        assert flow["sent_packets"] - flow["delivered_packets"] == lost[flow["src_ip"]]


def test_a_flows_first_switch_counts_all_that_it_sent(result):
    counts = table(result, "flow_counts")
    assert all(counts["exact"].to_pylist())
    is_h1s = (pc.field("src_ip") == "10.0.1.1") & (pc.field("dst_port") == 5001)
    counted = counts.filter(is_h1s & (pc.field("switch") == "leaf1"))["packets"]
    sent = table(result, "flows").filter(is_h1s)["sent_packets"]
    assert pc.sum(counted) == pc.sum(sent)


def test_a_port_sends_at_its_rate_and_queues_the_rest_inside_the_switch(result):
    queues, flows = table(result, "queues"), table(result, "flows")
    backlog = queues.filter(pc.field("peer") == "h3")["bytes"]
    assert pc.max(backlog).as_py() >= 18_000  # half of the buffer, less a packet
    delivered = pc.sum(flows.filter(pc.field("dst") == "h3")["delivered_packets"]).as_py()
    assert delivered == pytest.approx((2e9 * 1500e-6 / 8 + 20_000) / 1042, rel=0.2)


def test_a_capture_holds_what_a_link_carried_in_the_scenarios_time(result):
    packets = [p for p in rdpcap(str(result / "pcap/leaf1_to_spine1.pcap")) if IP in p]
    stream = [p for p in packets if p[IP].src == "10.0.1.1" and p[UDP].dport == 5001]
    assert all(LossTag in p for p in packets)
    assert [p[IP].id for p in stream] == list(range(len(stream)))
    assert 1400e-6 < stream[-1].time < 3000e-6


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_tshark_reads_a_capture(result):
    command = ["tshark", "-r", result / "pcap/h2_to_leaf1.pcap", "-T", "fields", "-e", "ip.dst"]
    read = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert Counter(read.split()) == {"10.0.3.1": 18}


@pytest.mark.parametrize("target", [LIVE, BMV2])
def test_the_shell_carries_ping_and_full_size_tcp_with_many_features_on(tmp_path, target):
    features = {name: {} for name in ("loss_radar", "flow_radar", "int", "link_load", "sundial")}
    scenario = {"topology": leaf_spine("10Mbps", leaves=2), "features": features}
    dump = tmp_path / "tcpdump.txt"
    script = f"""
        pingall
        h1 ping -c1 -M do -s 1472 h4
        h4 tcpdump -c1 -ni h4-eth0 tcp and greater 1514 > {dump} 2>&1 &
        sh until grep -qs listening {dump}; do sleep 0.1; done
        iperf h1 h4
        h4 wait
        link leaf1 nowhere down
        link leaf1 spine1 down
    """
    with shell(write(tmp_path, scenario), target) as prompt:
        said = prompt.say(script)
        while "the link between leaf1 and spine1 is down" not in prompt.say("findings"):
            time.sleep(0.1)
    assert "the cabling matches" in said
    assert "0% dropped (12/12 received)" in said
    assert "1480 bytes from" in said
    assert 1 < float(re.search(r"h1 -> h4: ([\d.]+) Mbps", said)[1]) < 10
    assert "1 packet captured" in dump.read_text()


@needing("bmv2")
def test_what_the_emulator_drops_is_counted_and_told(tmp_path):
    """While BMv2 is stopped, its ring of 2 MB overflows."""
    switch = "$(pgrep -f ^simple_switch_grpc)"  # the only one that this namespace can see
    script = f"""
        sh kill -STOP {switch}
        h1 ping -q -l 3000 -c 3000 -W 0.2 h2
        sh kill -CONT {switch}
    """
    fast = {"star": {"hosts": 2, "rate": "10Gbps", "delay": "1us"}}
    said = p4fabric("shell", write(tmp_path, {"topology": fast}), "--target", "bmv2", script=script)
    dropped = re.search(r"overloaded\. It dropped ([\d,]+) packets itself, on h1->s1\.", said)
    assert 1000 < int(dropped[1].replace(",", "")) < 3000


def descendants(pid):
    found = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            found += map(int, children.read_text().split())
    return found + [each for child in found for each in descendants(child)]


def name_of(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text()
    return None


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def hold_up(process):
    _, emulator, *_ = descendants(process.pid)
    os.kill(emulator, signal.SIGSTOP)
    time.sleep(0.5)
    os.kill(emulator, signal.SIGCONT)


@needing("live")
def test_a_run_that_fell_behind_says_so_and_its_network_loses_nothing(tmp_path):
    """What falls due meanwhile would fill the buffer six times over, were it sent at once."""
    traffic = [udp("h1", "h2", "2Mbps")]
    scenario = {"topology": STAR, "duration": "5s", "buffer": "20KB", "traffic": traffic}
    out = tmp_path / "out"
    with started("run", write(tmp_path, scenario), "--target=live", "--out", out) as run:
        assert any("Emulating" in line for line in run.stdout)
        hold_up(run)
        assert "The emulator was overloaded" in run.communicate(timeout=TIMEOUT_S)[0]
    health = json.loads((out / "summary.json").read_text())["emulator"]
    assert health["overloaded"]
    assert health["lag_ns"] > 0.4e9
    assert not table(out, "true_losses")


@needing("live")
def test_a_hold_up_of_the_emulator_is_not_taken_for_a_dead_link(tmp_path):
    """It lasts 25 heartbeats."""
    with shell(write(tmp_path, {"topology": leaf_spine("10Mbps", leaves=2)}), "live") as prompt:
        prompt.say("h1 ping -c1 h4")
        hold_up(prompt.process)
        assert "3 received" in prompt.say("h1 ping -c3 -i0.2 -w60 h4")
        assert "The controller reported nothing" in prompt.say("findings")


@pytest.mark.parametrize("target", [LIVE, BMV2])
def test_two_run_at_once_and_neither_ctrl_c_nor_sigkill_leaves_anything(tmp_path, target):
    path = write(tmp_path, {"topology": STAR, "duration": "1000s"})
    interfaces = sorted(Path("/sys/class/net").iterdir())
    with (
        started("run", path, "--target", target, "--out", tmp_path / "out") as run,
        started("shell", path, "--target", target) as other,
    ):
        assert any("Emulating" in line for line in run.stdout)
        reply = Prompt(other).say("h2 iperf3 --server --daemon\nh1 ping -c1 -w60 h2")
        assert float(re.search(r"time=([\d.]+)", reply)[1]) >= 20  # four links of 5 ms
        made = descendants(run.pid) + descendants(other.pid)
        assert "iperf3\n" in map(name_of, made)
        os.kill(run.pid, signal.SIGINT)
        assert run.wait(TIMEOUT_S) == 130
    deadline_s = time.monotonic() + TIMEOUT_S
    while any(map(is_running, made)):
        assert time.monotonic() < deadline_s
        time.sleep(0.05)
    assert sorted(Path("/sys/class/net").iterdir()) == interfaces
    assert not (tmp_path / "out").exists()


@needing("bmv2")
def test_the_benchmark_carries_tcp_over_live_and_bmv2():
    [benchmark] = json.loads(p4fabric("bench", "--only", "switch", "--format", "json"))
    assert all(benchmark["measures"][f"{target}_tcp_bps"] > 0 for target in ("live", "bmv2"))
