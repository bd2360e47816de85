"""Heavy hitters, port scans and NTP amplification, from packets to findings."""

import time

from scapy.layers.inet import TCP, UDP

from p4fabric_lab.testing.fabric import H1, SPINE1, FabricTest
from p4fabric_lab.testing.p4runtime import PATIENCE_S
from p4fabric_lab.testing.packets import H2_IP, ethernet, ip

SETTINGS = {"detection": {"window": "1s", "scan_ports": 10, "heavy_rate": "160kbps"}}


def reply(source, length):
    return ip(src=f"192.0.2.{source}") / UDP(sport=123, dport=5000) / bytes(length)


class DetectionTest(FabricTest):
    def check(self, port, harmless, harmful, kind, place):
        """Returns the one finding. Each kind is sent often, as a window may end anywhere."""
        self.start(SETTINGS)
        harmless, harmful = ([bytes(ethernet() / p) for p in each] for each in (harmless, harmful))
        self.send(port, harmless)
        self.tick()
        self.assertEqual(self.findings(), [])
        deadline_s = time.monotonic() + PATIENCE_S
        while not self.findings() and time.monotonic() < deadline_s:
            self.send(port, harmful)
        self.send(port, harmful)
        (finding,) = self.rows("findings")
        self.assertEqual((finding["kind"], finding["place"]), (kind, place))
        return finding["detail"]

    def send(self, port, frames):
        """A few at a time, or BMv2 would miss some."""
        for first in range(0, len(frames), 10):
            self.exchange(port, *frames[first : first + 10])

    def findings(self):
        async def read():
            return self.controller.tables()["findings"].to_pylist()

        return self.call(read())


class SynsToManyPortsAreAScanButAServersAnswersAreNot(DetectionTest):
    def runTest(self):
        answers = [ip() / TCP(sport=80, dport=50000 + n, flags="SA") for n in range(25)]
        visits = [ip() / TCP(sport=50000 + n, dport=80, flags="S") for n in range(25)]
        scan = [ip() / TCP(dport=n, flags="S") for n in range(1, 31)]
        self.assertIn(H2_IP, self.check(H1, answers + visits, scan, "port_scan", "h1"))


class LongNtpRepliesFromManySourcesAreAnAttackButShortOnesAreNot(DetectionTest):
    def runTest(self):
        harmless = [reply(n, 48) for n in range(25)] + [reply(1, 440)] * 25
        flood = [reply(n, 440) for n in range(25)]
        self.check(SPINE1, harmless, flood, "ntp_amplification", "h2")


class OneLargeFlowIsHeavyButManySmallOnesAreNot(DetectionTest):
    def runTest(self):
        """The threshold is 21 packets in a window."""
        small = [ip() / UDP(sport=40000 + n, dport=9) / bytes(958) for n in range(50)]
        large = [ip() / UDP(sport=7, dport=9) / bytes(958)] * 50
        self.assertIn(f":7 to {H2_IP}:9", self.check(H1, small, large, "heavy_hitter", "h1"))
