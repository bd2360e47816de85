"""NetBouncer's IP-in-IP, and the probes that telemetry passes by."""

from ipaddress import IPv4Address, IPv4Network

from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import Ether

from p4fabric.acl import AclRule
from p4fabric.entries import default_entry
from p4fabric.probing.datagrams import bouncing_probe
from p4fabric_lab.testing.fabric import H1, H2, SPINE1, SPINE2, SWITCH, FabricTest
from p4fabric_lab.testing.packets import H1_IP, H1_MAC, H2_IP, ROUTER_MAC, aged, at_h2, ethernet, ip

OWN, AT_SPINE1, AT_SPINE2 = "198.18.0.1", "198.18.0.3", "198.18.0.4"


def probe(dport=4799, payload=22, **fields):
    return IP(**{"src": OWN, "dst": H1_IP, **fields}) / UDP(sport=1, dport=dport) / bytes(payload)


def tunnel(inner, **fields):
    return ip(**{"dst": OWN, **fields}) / inner


def at_h1(datagram):
    return bytes(Ether(src=ROUTER_MAC, dst=H1_MAC) / aged(datagram))


class BouncingTest(FabricTest):
    def bounce(self, **settings):
        """The plan's top switches are the spines, so this leaf has to be told."""
        self.program({"netbouncer": {}}, **settings)
        mode = default_entry("bounce.mode", "on", address=int(IPv4Address(OWN)))
        self.call(self.controller.fabric.switches[SWITCH].set_default(mode))


class AProbeComesOutOfItsTunnelAndGoesBackToItsSender(BouncingTest):
    def runTest(self):
        self.bounce()
        agents = IP(bouncing_probe(int(IPv4Address(H1_IP)), int(IPv4Address(OWN))))
        outputs = self.exchange(H1, ethernet() / tunnel(probe()), ethernet() / agents)
        self.assertEqual(outputs, {H1: [at_h1(probe()), at_h1(agents.payload)]})


class ATunnelToATopSwitchClimbsTowardsItUnopened(BouncingTest):
    def runTest(self):
        self.bounce()
        climbing = {
            port: tunnel(probe(src=top), dst=top)
            for port, top in ((SPINE1, AT_SPINE1), (SPINE2, AT_SPINE2))
        }
        outputs = self.exchange(H1, *(ethernet() / each for each in climbing.values()))
        self.assertEqual(outputs, {p: [bytes(ethernet() / aged(d))] for p, d in climbing.items()})


class NothingButAProbeForItsSenderComesOut(BouncingTest):
    def runTest(self):
        self.bounce()
        refused = [
            probe(dst=H2_IP),
            probe(src=H2_IP),
            probe(dport=53),
            probe(payload=23),
            probe(flags="MF"),
            probe(frag=1),
            probe(ihl=6),
            IP(src=OWN, dst=H1_IP) / TCP(dport=4799) / bytes(10),
            IP(src=OWN, dst=H1_IP) / IP(src=H1_IP, dst=H2_IP) / UDP() / bytes(2),
        ]
        frames = [ethernet() / tunnel(each) for each in refused]
        frames.append(ethernet() / tunnel(probe(), chksum=1))
        self.assertEqual(self.exchange(H1, *frames), {})


class WhatComesOutMeetsTheAclEvenIfTheTunnelsSourceIsForged(BouncingTest):
    def runTest(self):
        self.bounce(acl=[AclRule(deny=True, dst=IPv4Network(H2_IP), proto=17, dst_port=4799)])
        forged, honest = tunnel(probe(dst=H2_IP), src=H2_IP), tunnel(probe())
        outputs = self.exchange(H1, ethernet() / forged, ethernet() / honest)
        self.assertEqual(outputs, {H1: [at_h1(probe())]})


class WithoutTheFeatureNoTunnelIsOpened(FabricTest):
    def runTest(self):
        self.program()
        between_hosts = tunnel(probe(), dst=H2_IP)
        outputs = self.exchange(H1, ethernet() / tunnel(probe()), ethernet() / between_hosts)
        self.assertEqual(outputs, {H2: [at_h2(between_hosts)]})
        self.assertEqual(self.drops(), {"no_route": 1})


class OnlyAProbeCrossesTheFabricWithoutALossTag(FabricTest):
    def runTest(self):
        self.program({"simon": {}, "loss_radar": {}})
        sent = [probe(src=H1_IP, dst="10.0.2.1", payload=size) for size in (22, 23)]
        outputs = self.exchange(H1, *(ethernet() / each for each in sent))
        frames = sorted((each for frames in outputs.values() for each in frames), key=len)
        self.assertEqual(frames[0], bytes(ethernet() / aged(sent[0])))
        self.assertEqual([Ether(each).type for each in frames], [0x0800, 0x88B5])
