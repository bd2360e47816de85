"""Which lost probes a full queue may have dropped, by how long those beside them waited."""

import numpy as np
from numpy.typing import NDArray

from p4fabric.probing.agents import Arrivals


def lost_to_queues(
    sent: NDArray[np.int64], arrivals: Arrivals, slow_ns: NDArray[np.float64]
) -> NDArray[np.int64]:
    """By probe, the lost rounds whose nearest arrival on either side took `slow_ns` or more.

    Rounds count from 0 here.
    """
    lossy = np.bincount(arrivals.probe, minlength=len(sent)) < sent
    arrivals = arrivals.where(lossy[arrivals.probe])
    probe, rounds, delay_ns, _ = arrivals.where(np.lexsort((arrivals.round, arrivals.probe)))
    is_slow = delay_ns >= slow_ns[probe]
    is_first, is_last = np.diff(probe, prepend=-1) != 0, np.diff(probe, append=-1) != 0
    before = np.where(is_first, rounds, rounds - np.roll(rounds, 1) - 1)
    before *= is_slow | np.roll(is_slow, 1) & ~is_first
    after = (sent[probe] - 1 - rounds) * (is_last & is_slow)
    return np.bincount(probe, before + after, len(sent)).astype(np.int64)
