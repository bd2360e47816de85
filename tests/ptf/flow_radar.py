"""FlowRadar, read out and decoded by the controller through packets alone."""

import asyncio
from collections import Counter

from scapy.layers.inet import ICMP, TCP

from p4fabric.commands import Op, Target
from p4fabric.layers.command import Command
from p4fabric_lab.testing.fabric import H1, SWITCH, FabricTest
from p4fabric_lab.testing.packets import H1_IP, H2_IP, H3_IP, ethernet, ip, udp

FLOW = ("src_ip", "dst_ip", "proto", "src_port", "dst_port")


class EveryFlowIsCountedExactlyAsItArrives(FabricTest):
    def runTest(self):
        self.start({"flow_radar": {"cells": 64}})
        sent = {
            (H1_IP, H2_IP, 17, 7, 9): [udp(7, 9)] * 5,
            (H1_IP, H2_IP, 6, 7, 9): [ip() / TCP(sport=7, dport=9)] * 2,
            (H1_IP, H3_IP, 1, 0, 0): [ip(dst=H3_IP) / ICMP()] * 3,
            (H1_IP, H3_IP, 17, 8, 9): [udp(8, 9, dst=H3_IP, ttl=1)],  # is dropped
        }
        self.exchange(H1, *(ethernet() / each for flow in sent.values() for each in flow))
        counted = Counter()
        for row in self.rows("flow_counts"):
            self.assertEqual((row["switch"], row["exact"]), (SWITCH, True))
            counted[tuple(row[column] for column in FLOW)] += row["packets"]
        self.assertEqual(counted, {flow: len(packets) for flow, packets in sent.items()})


class AReadCanBeRepeatedUntilTheCellIsCleared(FabricTest):
    def runTest(self):
        self.program({"flow_radar": {"cells": 1}})
        self.exchange(H1, ethernet() / udp())
        first = self.cell()
        self.assertIn(bytes(ip())[12:16], first)
        self.assertEqual(self.cell(), first)
        self.ask(Command(op=Op.CLEAR, target=Target.FLOWSET))
        self.assertEqual(set(self.cell()), {0})
        self.exchange(H1, ethernet() / udp())
        self.assertEqual(self.cell(), first)  # so the filter forgot the flow too

    def cell(self):
        return bytes(self.ask(Command(op=Op.READ, target=Target.FLOWSET)).payload)


class ASecondStartTakesTheStreamFromTheFirst(FabricTest):
    def runTest(self):
        self.start()
        self.start({"flow_radar": {"cells": 64}})
        self.exchange(H1, ethernet() / udp())
        self.assertEqual([row["packets"] for row in self.rows("flow_counts")], [1])
        self.assertEqual(self.call(controller_tasks()), set())


async def controller_tasks():
    jobs = {task.get_coro().__qualname__ for task in asyncio.all_tasks()}
    return {job for job in jobs if job.startswith("Switch.")}
