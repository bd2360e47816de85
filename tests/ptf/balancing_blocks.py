"""The timestamp and flowlet sketches, the rate meter and two choices, with time in the probe."""

import math
import random
import struct
from pathlib import Path

from ptf.testutils import send_packet

from p4fabric.balancing.blocks import meter_decay
from p4fabric_lab.testing.p4runtime import PATIENCE_S, P4RuntimeTest

COMPILED = Path(__file__).parents[1] / "programs" / "compiled"
PROBE = struct.Struct("!14xB5I25x")
TIMESTAMP, FLOWLET, RATE, CHOOSE = 1, 2, 3, 4
GAP = 100


def cells(first, second):
    """The hash of a flow that falls there in the two rows."""
    return second << 16 | first


class BlocksTest(P4RuntimeTest):
    def setUp(self):
        super().setUp()
        self.load(COMPILED / "balancing_blocks.txtpb", COMPILED / "balancing_blocks.json")

    def ask(self, op, key=0, time=0, a=0, b=0):
        send_packet(self, 1, PROBE.pack(op, key, time % 2**32, a, b, 0))
        return PROBE.unpack(self.dataplane.poll(port_number=1, timeout=PATIENCE_S).packet)[-1]


class AFlowSeemsNoMoreIdleThanItsIdlerCell(BlocksTest):
    def runTest(self):
        self.assertEqual(self.ask(TIMESTAMP, cells(1, 2), -50), 2**32 - 1)
        self.ask(TIMESTAMP, cells(1, 3), 10)
        self.assertEqual(self.ask(TIMESTAMP, cells(1, 2), 30), 80)  # across the clock's wrap
        self.ask(TIMESTAMP, cells(1, 3), 40)
        self.ask(TIMESTAMP, cells(4, 2), 45)
        self.assertEqual(self.ask(TIMESTAMP, cells(1, 2), 60), 20)


class AFlowletKeepsItsRouteAndTheNextTakesTheProposalIfItHasAFreeCell(BlocksTest):
    def runTest(self):
        """The guarantee of the paper's figure 3.2, for twelve flows that share eight cells."""
        generator = random.Random(1)
        flows = [(generator.randrange(4), generator.randrange(4)) for _ in range(12)]
        now, routes, seen, cases = 2**32 - 5000, {}, {}, set()
        for _ in range(250):
            now += generator.randint(1, 60)
            flow, proposal = generator.choice(flows), generator.randrange(256)
            route = self.ask(FLOWLET, cells(*flow), now, GAP, proposal)
            keys = [flow, ("first", flow[0]), ("second", flow[1])]
            paused, *free = (now - seen.get(key, 0) > GAP for key in keys)
            if any(free) or not paused:
                self.assertEqual(route, proposal if paused else routes[flow])
            cases.add((paused, *free))
            routes[flow] = route
            seen |= dict.fromkeys(keys, now)
        self.assertEqual(len(cases), 5)


class TheRateMeterFadesEachAmountExponentially(BlocksTest):
    def runTest(self):
        tau, now, expected = 160_000, 1, 0.0
        for wait in [1200] * 100 + [1, 50_000, 110_903, 400_000, 10**9]:
            now += wait
            expected = expected * math.exp(-wait / tau) + 1500
            recent = self.ask(RATE, 5, now, 1500, meter_decay(tau, 1))
            self.assertAlmostEqual(recent / expected, 1, delta=0.002)
        self.assertEqual(self.ask(RATE, 6, now, 0, meter_decay(tau, 1)), 0)


class OfTwoRandomCandidatesTheLessLoadedIsChosen(BlocksTest):
    def runTest(self):
        draws = [tuple(self.ask(CHOOSE, a=1).to_bytes(3)) for _ in range(80)]
        self.assertEqual(set(draws), {(0, 0, 0), (0, 1, 0), (1, 0, 0), (1, 1, 1)})
