"""Divides the time that packets waited at a port among those that it sent meanwhile.

This is Zeno's last rule (Wu, Chen and Phan, NSDI 2019, 4.5): what waits is delayed by each thing
that is served before it, for as long as that takes. Zeno logs every event. Here a stretch of a
flow's packets may be known only by its two ends, and is then taken to be spread evenly.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Waits(NamedTuple):
    start_ns: Floats
    end_ns: Floats
    weight: Floats


class Services(NamedTuple):
    """Between its two times, the port spent `busy_ns` on the packets of `owner`."""

    owner: NDArray[np.int64]
    start_ns: Floats
    end_ns: Floats
    busy_ns: Floats


def split_waits(waits: Waits, services: Services, owners: int) -> Floats:
    """Each owner's share of the weighted sum of the waits, and last what none accounts for."""
    edges_ns = np.concatenate([waits.start_ns, waits.end_ns])
    order = edges_ns.argsort()
    edges_ns, waiting = (
        edges_ns[order],
        np.concatenate([waits.weight, -waits.weight])[order].cumsum(),
    )
    waited_ns = np.append(0, (waiting[:-1] * np.diff(edges_ns)).cumsum())
    during_ns = np.interp(services.end_ns, edges_ns, waited_ns)
    during_ns -= np.interp(services.start_ns, edges_ns, waited_ns)
    # Packets that were lost on the way can make a stretch look like more than the port could send.
    use = np.minimum(1, services.busy_ns / np.maximum(services.end_ns - services.start_ns, 1))
    shares_ns = np.bincount(services.owner, np.maximum(during_ns, 0) * use, owners).astype(float)
    total_ns = max(0.0, float(waited_ns[-1]))
    if shares_ns.sum() > total_ns:
        shares_ns *= total_ns / shares_ns.sum()
    return np.append(shares_ns, max(0.0, total_ns - shares_ns.sum()))
