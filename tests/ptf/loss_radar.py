"""LossRadar: the tag, and lost packets named by the controller through packets alone."""

from ipaddress import IPv4Address

from scapy.layers.l2 import Ether

from p4fabric.acl import AclRule
from p4fabric.faults import black_hole_entry
from p4fabric.layers.loss_radar import LossTag
from p4fabric_lab.testing.fabric import H1, H2, SPINE1, SWITCH, TOPOLOGY, FabricTest
from p4fabric_lab.testing.packets import H2_IP, H3_IP, aged, at_h2, ethernet, udp

ON = {"loss_radar": {"cells": 64, "epoch": "400ms"}}


class LossTest(FabricTest):
    def losses(self):
        self.assertEqual(self.rows("gaps"), [])
        return sorted((r["upstream"], r["downstream"], r["ip_id"]) for r in self.rows("losses"))


class ATagIsAddedTowardsASwitchAndRemovedTowardsAHost(LossTest):
    def runTest(self):
        self.program(ON)
        upward = [udp(dst=H3_IP, ttl=ttl) for ttl in (2, 3, 64)]
        (frames,) = self.exchange(H1, *(ethernet() / each for each in upward)).values()
        tags = [Ether(frame)[LossTag] for frame in frames]
        self.assertEqual([bytes(tag.payload) for tag in tags], [bytes(aged(d)) for d in upward])
        self.assertEqual([(tag.proto, tag.ttl) for tag in tags], [(17, 2), (17, 3), (17, 3)])
        self.assertEqual(len({tag.serial for tag in tags}), 3)
        downward = udp(src=H3_IP)
        outputs = self.exchange(SPINE1, ethernet() / LossTag(proto=17) / downward)
        self.assertEqual(outputs, {H2: [at_h2(downward)]})


class PacketsThatNeverReachTheSpinesAreNamedWithTheirLinks(LossTest):
    def runTest(self):
        self.start(ON)
        frames = [ethernet() / udp(2000 + n, dst=H3_IP, id=n) for n in range(20)]
        lost = [
            (SWITCH, TOPOLOGY.ports[SWITCH][port].peer, Ether(frame).id)
            for port, sent in self.exchange(H1, *frames).items()
            for frame in sent
        ]
        self.assertEqual(len(lost), 20)
        self.assertEqual(self.losses(), sorted(lost))


class WhatTheSwitchSwallowsIsNamedButNotWhatItDeliversOrDenies(LossTest):
    def runTest(self):
        self.start(ON, acl=[AclRule(deny=True, dst_port=23)])
        self.exchange(H1, ethernet() / udp(id=1), ethernet() / udp(dport=23, id=2))
        self.insert(black_hole_entry(IPv4Address(H2_IP)))
        twins = [ethernet() / udp(id=3)] * 2
        self.assertEqual(self.exchange(H1, *twins, ethernet() / udp(id=4)), {})
        self.assertEqual(self.losses(), [("h1", SWITCH, ip_id) for ip_id in (3, 3, 4)])
