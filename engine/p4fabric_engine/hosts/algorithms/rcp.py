"""RCP's sender (Dukkipati and McKeown, 2006): it sends at the least rate that its path offers.

RoCE has no handshake, so the first packet goes alone and asks. A window of twice what the rate
sends in a round trip stops a flow whose ACKs have stopped.
"""

from p4fabric_engine.hosts.congestion_control import Ack, Record, Sender, pace_rate

FEEDBACK, ECN = "rcp", False
_WINDOW_ROUND_TRIPS = 2


class State(Record):
    """The switches keep it all."""


def start(sender: Sender, state: State, parameters: Record) -> None:
    sender.window_bytes = sender.payload_bytes


def on_ack(sender: Sender, state: State, parameters: Record, ack: Ack) -> None:
    pace_rate(sender, ack.allowed_bps, True)
    sender.window_bytes *= _WINDOW_ROUND_TRIPS
