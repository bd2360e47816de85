"""`p4fabric shell`, and what is left when it or a run is ended."""

import re
import signal
from pathlib import Path

from support.command import write_scenario
from support.emulation import TWO_HOSTS, Prompt, conversing, on_both_targets, shell
from support.processes import descendants, is_running, status
from support.radar_runs import leaf_spine
from support.waiting import PATIENCE_S, eventually


@on_both_targets
def test_the_shell_carries_ping_and_full_size_tcp_with_many_features_on(tmp_path, target):
    # Each cell and tick is a packet to BMv2, and the defaults would take most of a core.
    radars = {name: {"cells": 16} for name in ("loss_radar", "flow_radar")}
    features = radars | {"int": {}, "link_load": {}, "sundial": {"interval": "200ms"}}
    scenario = {"topology": leaf_spine("10Mbps", leaves=2), "features": features}
    dump = tmp_path / "tcpdump.txt"
    script = f"""
        pingall
        h1 ping -c1 -M do -s 1472 h4
        leaf2 tcpdump -c1 -ni leaf2-eth2 -Q out tcp and greater 1514 > {dump} 2>&1 &
        sh until grep -qs listening {dump}; do sleep 0.1; done
        iperf h1 h4
        leaf2 wait
        link leaf1 nowhere down
        link leaf1 spine1 down
    """
    with shell(write_scenario(tmp_path, scenario), target) as prompt:
        said = prompt.say(script)
        eventually(lambda: "the link between leaf1 and spine1 is down" in prompt.say("findings"))
    assert "the cabling matches" in said
    assert "0% dropped (12/12 received)" in said
    assert "1480 bytes from" in said
    # How near it comes to the link's rate is the machine's doing.
    amount, unit = re.search(r"h1 -> h4: ([\d.]+) ([KkM])bps", said).groups()
    assert 0 < float(amount) < (10 if unit == "M" else 10_000)
    assert "1 packet captured" in dump.read_text()
    assert "nowhere" in said


@on_both_targets
def test_two_run_at_once_and_neither_ctrl_c_nor_sigkill_leaves_anything(tmp_path, target):
    path = write_scenario(tmp_path, {"topology": TWO_HOSTS, "duration": "1000s"})
    interfaces = sorted(Path("/sys/class/net").iterdir())
    with (
        conversing("run", path, "--target", target, "--out", tmp_path / "out") as run,
        conversing("shell", path, "--target", target) as other,
    ):
        assert any("Emulating" in line for line in run.stdout)
        reply = Prompt(other).say("h2 iperf3 --server --daemon\nh1 ping -c1 -w60 h2")
        assert float(re.search(r"time=([\d.]+)", reply)[1]) >= 20  # four links of 5 ms
        eventually(lambda: ["iperf3"] in [status(pid, "Name") for pid in descendants(other.pid)])
        made = descendants(run.pid) + descendants(other.pid)
        run.send_signal(signal.SIGINT)
        assert run.wait(PATIENCE_S) == 130
    eventually(lambda: not any(map(is_running, made)))
    assert sorted(Path("/sys/class/net").iterdir()) == interfaces
    assert not (tmp_path / "out").exists()
