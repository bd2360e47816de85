"""Losses made up for tests of what is done with them."""

import numpy as np

from p4fabric.loss.digest import Counts
from p4fabric.loss.evidence import Evidence

SENT = 10_000
SRC, DST = 0x0A000101, 0x0A000201


def evidence(lost, flows=1, *, gap_ns=1000, dst=DST, **flags):
    """Packet n left at n * gap_ns. The flows take turns, and the switch has other traffic too."""
    n = np.array(lost, np.int64)
    headers = np.column_stack(np.broadcast_arrays(SRC, dst, 6, n % flows, 80)).astype(np.uint32)
    names = ("syn", "expiring", "in_queue", "link_silent")
    marks = (np.broadcast_to(flags.get(name, False), n.shape) for name in names)
    return Evidence(n * gap_ns, headers, n // flows % 2**16, 3 * n, *marks)


def counts(queue=0, link=0, switch=0, sent=SENT):
    return Counts(sent, sent - queue, sent - queue - link, sent - queue - link - switch)
