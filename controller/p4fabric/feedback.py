"""What the switches are to tell senders of their rates."""

from typing import NamedTuple

KINDS = ("rcp", "xcp")
LEAST_ERROR, USUAL_ERROR, MOST_ERROR = 0.005, 0.02, 0.2


class FeedbackPlan(NamedTuple):
    kind: str
    interval_ns: int  # about a round trip; a switch takes the nearest power of two of its ticks
    error: float = USUAL_ERROR  # of the log tables
