"""An emulation that falls behind says so, and does not blame its network."""

import json
import re
import time

import pyarrow.parquet as pq

from support.command import P4FABRIC, output_of, write_scenario
from support.emulation import TWO_HOSTS, conversing, needing, shell
from support.processes import descendants, status, stopped
from support.radar_runs import leaf_spine, udp
from support.waiting import PATIENCE_S

HOLD_UP_S = 0.5


def hold_up(command):
    """The emulator is process 1 of the namespace that the command made."""
    [emulator] = (pid for pid in descendants(command.pid) if status(pid, "NSpid")[-1:] == ["1"])
    with stopped(emulator):
        time.sleep(HOLD_UP_S)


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
    path = write_scenario(tmp_path, {"topology": fast})
    said = output_of(P4FABRIC, "shell", path, "--target", "bmv2", input=script)
    dropped = re.search(r"overloaded\. It dropped ([\d,]+) packets itself, on h1->s1\.", said)
    assert 1000 < int(dropped[1].replace(",", "")) < 3000


@needing("live")
def test_a_run_that_fell_behind_says_so_and_its_network_loses_nothing(tmp_path):
    """What falls due meanwhile would fill the buffer six times over, were it sent at once."""
    traffic = [udp("h1", "h2", "2Mbps")]
    scenario = {"topology": TWO_HOSTS, "duration": "4s", "buffer": "20KB", "traffic": traffic}
    path, out = write_scenario(tmp_path, scenario), tmp_path / "out"
    with conversing("run", path, "--target=live", "--out", out) as run:
        assert any("Emulating" in line for line in run.stdout)
        hold_up(run)
        said = run.communicate(timeout=PATIENCE_S)[0]
    health = json.loads((out / "summary.json").read_text())["emulator"]
    assert health["lag_ns"] > 0.8 * HOLD_UP_S * 1e9
    assert health["overloaded"], health
    assert "The emulator was overloaded" in said
    assert not pq.read_table(out / "true_losses.parquet")


@needing("live")
def test_a_hold_up_of_the_emulator_is_not_taken_for_a_dead_link(tmp_path):
    """It lasts 25 heartbeats."""
    path = write_scenario(tmp_path, {"topology": leaf_spine("10Mbps", leaves=2)})
    with shell(path, "live") as prompt:
        prompt.say("h1 ping -c1 h4")
        hold_up(prompt.process)
        assert "3 received" in prompt.say("h1 ping -c3 -i0.2 -w60 h4")
        assert "The controller reported nothing" in prompt.say("findings")
