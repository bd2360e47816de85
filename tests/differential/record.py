"""Writes down all that a switch makes of seeded frames, with all telemetry on.

Features that draw at random or go by the clock have PTF tests on both switches instead.

tests/real_time/test_differential.py runs this on both switches, and compares.
"""

import json
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from random import Random

from frames import frame
from ptf.testutils import test_param_get
from scapy.layers.l2 import Ether

from p4fabric.acl import AclRule
from p4fabric.commands import Op, Target
from p4fabric.entries import Ternary, entry
from p4fabric.layers.command import Command
from p4fabric_lab.testing.fabric import PORTS, SPINE1, SPINE2, FabricTest

# Fewer than the ECN threshold, so that no mark depends on how fast a switch is.
BURST_FRAMES = 16
ROW_CELLS = 16
SETTINGS = {
    "loss_radar": {"cells": ROW_CELLS},
    "link_load": {},
    "flow_radar": {"cells": ROW_CELLS},
    # So that what is news does not depend on times and queues.
    "int": {"period": "100000s", "latency_step": "1000s", "burst": "1MB", "budget": 10_000},
}
ACL = [AclRule(deny=True, dst_port=23), AclRule(deny=True, src=IPv4Network("172.16.0.0/12"))]
CELLS_IN_USE = 2 * len(PORTS) * ROW_CELLS


class Record(FabricTest):
    def runTest(self):  # noqa: N802
        self.program(SETTINGS, acl=ACL, hpcc_stamps=True)
        stray_rule = {"dst": Ternary(int(IPv4Address("10.0.2.200")), 2**32 - 1)}
        self.insert(entry("acl.rules", stray_rule, "deny", priority=100))
        random, bursts = Random(test_param_get("seed")), []
        for _ in range(test_param_get("frames") // BURST_FRAMES):
            port = random.choice(PORTS)
            sent = [frame(random, port in (SPINE1, SPINE2)) for _ in range(BURST_FRAMES)]
            bursts.append({"port": port, "sent": sent, "out": self.exchange(port, *sent)})
        self.reports = []
        cells = {
            target.name: [self.read(target, index) for index in range(CELLS_IN_USE)]
            for target in Target
            if Target.LOSS_COUNTS <= target <= Target.FLOW_FILTER
        }
        record = {"bursts": bursts, "drops": self.drops(), "cells": cells, "reports": self.reports}
        Path(test_param_get("path")).write_text(json.dumps(record, default=bytes.hex))

    def next_packet_in(self):
        """Reports come before and among the replies, of which there are hundreds."""
        packet = super().next_packet_in()
        if Command not in Ether(packet.payload):
            self.reports.append(packet.payload)
        return packet

    def read(self, target, index):
        return bytes(self.ask(Command(op=Op.READ, target=target, index=index)).payload)
