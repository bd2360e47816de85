"""Which features cannot be used together, and why.

A feature states the guarantees that it needs and those that it breaks, and names no other feature.
To have something to itself, a feature both needs and breaks it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import permutations
from typing import NamedTuple, NewType

# Words that can follow "needs".
Guarantee = NewType("Guarantee", str)

PACKET_ORDER = Guarantee("a flow's packets to arrive in order")
BURST_PATH = Guarantee("consecutive packets of a flow to take the same path")
FLOW_PATH = Guarantee("each flow to keep to one path")
CHOICE_OF_QUEUE = Guarantee("to choose each packet's queue")
ONE_QUEUE = Guarantee("a port's data to wait in one queue")
STEADY_DRAIN = Guarantee("a port to send whenever it holds a packet")
HOSTS_ON_LEAVES = Guarantee("hosts to be cabled to their leaves")
SOURCE_MAC = Guarantee("the source MAC to itself between switches")
DESTINATION_MAC = Guarantee("the destination MAC to itself between switches")
ONE_PASS = Guarantee("a packet to pass through a switch once")
URGENT_QUEUE = Guarantee("a queue that goes before all data")
SENDER_WINDOWS = Guarantee("senders to limit what they have in flight")
TCP_FLOWS = Guarantee("reliable flows to be TCP")
NO_REFUSALS = Guarantee("switches to drop nothing that they have room for")

# Those that hold only when some feature provides them.
AGREED_CLOCKS = Guarantee("the switches' clocks to agree")
NAMED_LOSSES = Guarantee("each lost packet to be found")


@dataclass(frozen=True)
class Terms:
    """With each guarantee, a clause: why it is needed, or how it is broken."""

    needs: Mapping[Guarantee, str] = field(default_factory=dict)
    breaks: Mapping[Guarantee, str] = field(default_factory=dict)


class Conflict(NamedTuple):
    breaker: str
    reason: str


def find_conflict(parties: Mapping[str, Terms]) -> Conflict | None:
    """The parties go by the names that users know them by."""
    for (needer, wanted), (breaker, given) in permutations(parties.items(), 2):
        for guarantee, why in wanted.needs.items():
            if how := given.breaks.get(guarantee):
                return Conflict(breaker, f"{how}, but {needer} needs {guarantee}: {why}")
    return None
