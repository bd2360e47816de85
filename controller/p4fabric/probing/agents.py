"""All that the controller knows of the hosts' probing agents."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Assignment:
    """Each IPv4 datagram is sent once a round. Hosts are indexes into `Topology.hosts`.

    A host sends its own in their order here, at even gaps. Round 0 begins at time 0.
    """

    senders: NDArray[np.int64]
    datagrams: NDArray[np.uint8]
    round_ns: float


class Arrivals(NamedTuple):
    """`probe` indexes an assignment. `is_timed` says that both ends' clocks were synchronized."""

    probe: NDArray[np.int64]
    round: NDArray[np.int64]
    delay_ns: NDArray[np.int64]
    is_timed: NDArray[np.bool_]

    def where(self, chosen: NDArray[np.bool_] | NDArray[np.int64]) -> "Arrivals":
        return Arrivals._make(column[chosen] for column in self)


class Campaign(Protocol):
    def sent(self) -> NDArray[np.int64]:
        """For each probe, in how many rounds it has been sent."""

    def take_arrivals(self) -> Arrivals:
        """Those since the last call."""


class Agents(Protocol):
    def assign(self, assignment: Assignment) -> Campaign: ...
