"""The log tables, the estimator, the count-min sketch and the queue meter."""

import random
import statistics
import struct
from pathlib import Path

from ptf.testutils import send_packet

from p4fabric.blocks.arithmetic import LogTables
from p4fabric.blocks.cardinality import ONE_KEY, cardinality_entries
from p4fabric_lab.testing.p4runtime import PATIENCE_S, P4RuntimeTest

COMPILED = Path(__file__).parents[1] / "programs" / "compiled"
PROBE = struct.Struct("!14xB4I29x")
MULTIPLY, DIVIDE, DISTINCT, COUNT, LEAST, ABOVE = range(1, 7)
MOST = 2**32 - 1


class CountingTest(P4RuntimeTest):
    def setUp(self):
        super().setUp()
        self.load(COMPILED / "counting_blocks.txtpb", COMPILED / "counting_blocks.json")

    def ask(self, op, a, b=0, time=0):
        send_packet(self, 1, PROBE.pack(op, a, b, time % 2**32, 0))
        return PROBE.unpack(self.dataplane.poll(port_number=1, timeout=PATIENCE_S).packet)[-1]


class LogTablesKeepToTheirErrorAndSaturate(CountingTest):
    def runTest(self):
        logs, draw = LogTables.for_error(0.05), random.Random(1)
        entries = logs.product_entries("multiply") + logs.quotient_entries("divide", factor=1000)
        self.insert(*(each for each in entries if each.match))
        pairs = [(draw.randrange(1000, 50_000), draw.randrange(1000, 50_000)) for _ in range(60)]
        for op, exact in ((MULTIPLY, lambda a, b: a * b), (DIVIDE, lambda a, b: 1000 * a / b)):
            errors = [abs(self.ask(op, a, b) / exact(a, b) - 1) for a, b in pairs]
            self.assertLess(statistics.mean(errors), 0.05)
        products = {(0, MOST): 0, (MOST, 0): 0, (0, 0): 0, (1, 1): 1, (MOST, MOST): MOST}
        quotients = {(0, 1): 0, (0, 0): 0, (1, 0): MOST, (1, MOST): 0, (MOST, 1): MOST}
        for op, cases in ((MULTIPLY, products), (DIVIDE, quotients)):
            self.assertEqual({pair: self.ask(op, *pair) for pair in cases}, cases)


class AKeyCountsOnceInEachWindow(CountingTest):
    def runTest(self):
        self.insert(*cardinality_entries("distinct", 256))
        for key in [*range(150), *range(30)]:
            keys = self.ask(DISTINCT, key, time=-64)
        self.assertAlmostEqual(keys / ONE_KEY, 150, delta=15)
        self.assertEqual(self.ask(DISTINCT, 7, time=-64), keys)
        self.assertEqual(self.ask(DISTINCT, 0, time=0), keys)  # of the window that it ends
        counts = [self.ask(DISTINCT, key) for key in (0, 1, 1, 2, 0)]
        self.assertEqual([round(each / ONE_KEY) for each in counts], [1, 1, 2, 2, 3])


class ACountIsThatOfTheLessSharedCellUntilTheFloorMoves(CountingTest):
    def runTest(self):
        key, first_shared, second_shared = 2 << 16 | 1, 3 << 16 | 1, 2 << 16 | 4
        self.ask(COUNT, key, 10)
        self.ask(COUNT, first_shared, 100)
        self.assertEqual(self.ask(COUNT, key, 5), 10)
        self.ask(COUNT, second_shared, 30)
        self.assertEqual(self.ask(COUNT, key, 0), 45)
        self.assertEqual([self.ask(COUNT, key, 8, time=1024) for _ in range(2)], [0, 8])


class TheQueueMeterGivesAWindowsLeastDepthAndTheTimeAboveAThreshold(CountingTest):
    def runTest(self):
        for depth in (9, 4, 7):
            self.ask(LEAST, depth, time=64)
        self.assertEqual([self.ask(LEAST, depth, time=128) for depth in (20, 30)], [4, 20])
        steps = [(-10, 5), (-5, 6), (20, 9), (30, 5), (35, 6)]
        times = [self.ask(ABOVE, depth, 5, time) for time, depth in steps]
        self.assertEqual(times, [0, 5, 30, 0, 5])
