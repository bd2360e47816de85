"""Why each packet was sent again: what made the source do so, and what had really happened."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TRIGGERS = {
    "timeout": "its time ran out",
    "sack": "ACKs showed that later ones had arrived",
    "nak": "a NAK sent it back",
}
CAUSES = {
    "lost": "the network lost it",
    "repeat_lost": "the network lost its last repeat too",
    "discarded": "it came after a gap, and the receiver threw it away",
    "ack_lost": "it had arrived, but its ACK was lost",
    "delayed": "it or its ACK was only slow",
    "reordered": "it had only been overtaken",
}


class Retransmission(NamedTuple):
    time_ps: int
    flow_id: int
    segment: int
    copy: int  # 2 for the first repeat
    trigger: str
    cause: str


def retransmissions(packets: NDArray[np.void], *, goes_back_n: bool) -> Iterator[Retransmission]:
    """`packets` are a replay's `Sent` records."""
    data, acks = packets.compress(~packets["is_ack"]), packets.compress(packets["is_ack"])
    data = data.take(np.lexsort((data["number"], data["segment"], data["flow"])))
    is_repeat = (np.diff(data["flow"]) == 0) & (np.diff(data["segment"]) == 0)
    data = data[np.append(is_repeat, False) | np.append(False, is_repeat)] if len(data) else data
    lost = acks[~acks["has_arrived"]]
    unanswered = set(zip(lost["flow"].tolist(), lost["segment"].tolist(), strict=True))
    names = data.dtype.names or ()
    copy, was_accepted = 1, False
    for before, packet in pairwise(dict(zip(names, row, strict=True)) for row in data.tolist()):
        if (before["flow"], before["segment"]) != (packet["flow"], packet["segment"]):
            copy, was_accepted = 1, False
            continue
        copy, was_accepted = copy + 1, was_accepted or before["is_accepted"]
        has_timed_out = packet["timeouts"] > before["timeouts"]
        trigger = "timeout" if has_timed_out else "nak" if goes_back_n else "sack"
        if not before["has_arrived"]:
            cause = "lost" if copy == 2 else "repeat_lost"
        elif not was_accepted:
            cause = "discarded"
        elif (before["flow"], before["number"]) in unanswered:
            cause = "ack_lost"
        else:
            cause = "delayed" if has_timed_out else "reordered"
        yield Retransmission(
            packet["time_ps"], packet["flow"], packet["segment"], copy, trigger, cause
        )
