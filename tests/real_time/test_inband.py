"""INT on `live` and `bmv2`. test_shell.py has Linux's full-size TCP with every feature on."""

from support.emulation import emulate, on_both_targets
from support.radar_runs import PACKET, leaf_spine, rows, udp

SCENARIO = {
    "topology": leaf_spine("2Gbps", leaves=2, spines=1),
    "duration": "1500us",
    "slowdown": 1000,
    "features": {"int": {"burst": "24KB"}, "loss_radar": {"epoch": "1ms", "cells": 64}},
    "traffic": [udp(src, "h3", "2Gbps", stop="400us") for src in ("h1", "h2")],
    "faults": [{"random_drop": {"link": ["spine1", "leaf2"], "rate": "5%"}}],
}


@on_both_targets
def test_paths_and_a_burst_are_reported_and_losses_stay_exact(target):
    outcome = emulate(target, **SCENARIO)
    tables = outcome.tables
    assert set(rows(tables["int_paths"], "src_ip", "path")) == {
        (src, "leaf1->spine1->leaf2") for src in ("10.0.1.1", "10.0.1.2")
    }
    assert ("microburst", "leaf1->spine1") in rows(tables["findings"], "kind", "place")
    # The last packet waits about as long as the senders sent.
    waits_ns = [h["latency_ns"] for h in tables["int_hops"].to_pylist() if h["switch"] == "leaf1"]
    assert 100_000 < max(waits_ns) < 1_000_000 + outcome.emulator.lag_ns
    assert len(tables["true_losses"]) > 0
    assert rows(tables["losses"], *PACKET) == rows(tables["true_losses"], *PACKET)
