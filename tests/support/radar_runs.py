"""Runs a scenario on `sim`, and compares the controller's tables with the simulator's."""

import json
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.targets import load_target
from p4fabric_lab.targets.sim.connection import SimulatedConnection

FLOW = ("src_ip", "dst_ip", "proto", "src_port", "dst_port")
PACKET = ("upstream", "downstream", *FLOW, "ip_id")


def leaf_spine(rate="10Gbps", leaves=3, spines=2):
    """h1 and h2 are on leaf1, h3 and h4 on leaf2, and so on."""
    shape = {"leaves": leaves, "spines": spines, "hosts_per_leaf": 2}
    return {"leaf_spine": {**shape, "rate": rate, "delay": "1us"}}


def udp(src, dst, rate, **more):
    return {"udp": {"src": src, "dst": dst, "rate": rate, **more}}


def flow(src, dst, size, **more):
    return {"flow": {"src": src, "dst": dst, "size": size, **more}}


def simulate(**scenario):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "scenario.yaml"
        path.write_text(json.dumps({"topology": leaf_spine(), **scenario}))
        experiment = load_scenario(str(path)).experiment
    return load_target("sim").run(experiment, Mock()).tables


def read_in_band(monkeypatch):
    """Have the simulated switches say, as BMv2 does, that they cannot read registers."""
    construct = SimulatedConnection.__init__

    def without_registers(self, *arguments):
        construct(self, *arguments)
        self.capabilities = replace(self.capabilities, reads_registers=False)

    monkeypatch.setattr(SimulatedConnection, "__init__", without_registers)


def rows(table, *columns):
    return Counter(zip(*(table[column].to_pylist() for column in columns), strict=True))


def with_loss_radar(loss_radar=None, **scenario):
    return simulate(features={"loss_radar": loss_radar or {}}, **scenario)


def assert_exact(tables, causes=True):
    columns = (*PACKET, "cause") if causes else PACKET
    assert len(tables["true_losses"]) > 0
    assert rows(tables["losses"], *columns) == rows(tables["true_losses"], *columns)
    assert tables["gaps"].to_pylist() == []


def findings(tables):
    return sorted(rows(tables["findings"], "kind", "place").elements())
