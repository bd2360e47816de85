"""Why each packet was sent again: what made the source do so, and what had really happened."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric_engine.replay.streams import places, sums_within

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


def _first_that_holds(conditions: dict[str, NDArray[np.bool_]], otherwise: str) -> pa.Array:
    choices = np.select([*conditions.values()], range(len(conditions)), len(conditions))
    return pa.array([*conditions, otherwise]).take(choices)


def _keys(flows: NDArray[np.int32], numbers: NDArray[np.int32]) -> NDArray[np.int64]:
    return flows.astype(np.int64) << 32 | numbers


def retransmissions(packets: NDArray[np.void], *, goes_back_n: bool) -> pa.Table:
    """Of a replay's `Sent` records. `copy` is 2 for a first repeat."""
    data, acks = packets.compress(~packets["is_ack"]), packets.compress(packets["is_ack"])
    data = data.take(np.lexsort((data["number"], data["segment"], data["flow"])))
    is_first = np.ones(len(data), bool)
    is_first[1:] = (np.diff(data["flow"]) != 0) | (np.diff(data["segment"]) != 0)
    copies, places_of_repeats = np.bincount(is_first.cumsum()), np.flatnonzero(~is_first)
    copy = places(copies)[places_of_repeats] + 1
    accepted = sums_within(data["is_accepted"].astype(np.int64), copies)[places_of_repeats - 1]
    before, repeat = data.take(places_of_repeats - 1), data.take(places_of_repeats)
    lost = acks.compress(~acks["has_arrived"])
    has_timed_out = repeat["timeouts"] > before["timeouts"]
    causes = {
        "lost": ~before["has_arrived"] & (copy == 2),
        "repeat_lost": ~before["has_arrived"],
        "discarded": accepted == 0,
        "ack_lost": np.isin(
            _keys(before["flow"], before["number"]), _keys(lost["flow"], lost["segment"])
        ),
        "delayed": has_timed_out,
    }
    return pa.table(
        {
            "time_ps": repeat["time_ps"].copy(),
            "flow_id": repeat["flow"].astype(np.int64),
            "segment": repeat["segment"].astype(np.int64),
            "copy": copy,
            "trigger": _first_that_holds(
                {"timeout": has_timed_out}, "nak" if goes_back_n else "sack"
            ),
            "cause": _first_that_holds(causes, "reordered"),
        }
    )
