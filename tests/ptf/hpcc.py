"""HPCC's per-hop stamps."""

import time

from scapy.layers.inet import UDP
from scapy.layers.l2 import Ether

from p4fabric.apps.hpcc import switch_ids
from p4fabric.layers.hpcc import Hpcc, HpccStamp
from p4fabric_lab.testing.fabric import H1, H2, SWITCH, TOPOLOGY, FabricTest
from p4fabric_lab.testing.packets import H3_IP, at_h2, ethernet, ip

EARLIER = HpccStamp(speed=9, timestamp=1234, tx_bytes=56, queue=78)
PAYLOAD = bytes(range(240)) * 4


def data(stamps, path=0xABC, **fields):
    return ip(**fields) / UDP(sport=40000) / Hpcc(path=path, stamps=stamps) / PAYLOAD


class AStampGoesInFrontOfTheEarlierOnes(FabricTest):
    def runTest(self):
        self.start(hpcc_stamps=True)
        frames = self.exchange(H1, *[ethernet() / data([EARLIER])] * 10)[H2]
        stamps = [Ether(frame)[Hpcc].stamps[0] for frame in frames]
        path = 0xABC ^ switch_ids(TOPOLOGY)[SWITCH]
        self.assertEqual(frames, [at_h2(data([stamp, EARLIER], path)) for stamp in stamps])
        sent = [len(frames[0]) * count // 128 for count in range(1, 11)]
        self.assertEqual([stamp.tx_bytes for stamp in stamps], sent)


class AStampHasItsLinksSpeedAndTheTimeInMicroseconds(FabricTest):
    def runTest(self):
        self.start(hpcc_stamps=True)
        began_s = time.monotonic()
        to_host = self.stamp_of(data([]))
        time.sleep(0.05)
        to_spine = self.stamp_of(data([], dst=H3_IP))
        most_us = (time.monotonic() - began_s) * 1e6
        self.assertEqual((to_host.speed, to_spine.speed), (0, 1))
        self.assertTrue(50_000 <= (to_spine.timestamp - to_host.timestamp) % 2**24 <= most_us)

    def stamp_of(self, datagram):
        ([frame],) = self.exchange(H1, ethernet() / datagram).values()
        return Ether(frame)[Hpcc].stamps[0]


class WhatCannotTakeAStampPassesUntouched(FabricTest):
    def runTest(self):
        self.start(hpcc_stamps=True)
        datagrams = [
            data([EARLIER] * 15),
            data([], flags="MF"),
            ip() / UDP(dport=4792) / PAYLOAD,  # has a checksum
            ip() / UDP(dport=4792, chksum=0) / b"x",
        ]
        outputs = self.exchange(H1, *(ethernet() / each for each in datagrams))
        self.assertEqual(outputs, {H2: [at_h2(each) for each in datagrams]})


class NothingIsStampedUnlessAsked(FabricTest):
    def runTest(self):
        self.start()
        self.assertEqual(self.exchange(H1, ethernet() / data([])), {H2: [at_h2(data([]))]})
