"""Calls a flow's congestion control algorithm, and keeps what it decides within bounds."""

import math

from p4fabric_engine.hosts.records import Connection, SharedByHosts
from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.machine import call
from p4fabric_engine.network.agenda import NEVER_PS
from p4fabric_engine.network.link import PS_PER_NS

CONNECTION_BYTES = Connection.size()


@kernel
def steer(shared: SharedByHosts, connection: Connection, function: int, detail: int) -> None:
    """Call the algorithm. A function that takes no `detail` does not notice it."""
    sender = connection.sender
    sender.next_byte = min(connection.next_packet * sender.payload_bytes, sender.size_bytes)
    sender.acked_bytes = min(connection.acked_packets * sender.payload_bytes, sender.size_bytes)
    if function:
        state = connection.address + CONNECTION_BYTES
        call(function, sender, state, shared.control.parameters, detail)
    if math.isnan(sender.rate_bps) or math.isnan(sender.window_bytes):
        shared.has_nan = True
    # Whatever an algorithm asks for, the flow and the clock move on.
    if not sender.rate_bps >= sender.min_rate_bps:
        sender.rate_bps = sender.min_rate_bps
    sender.rate_bps = min(sender.rate_bps, sender.line_rate_bps)
    sender.timer_ps = max(sender.timer_ps, sender.now_ps + PS_PER_NS)


@kernel
def catch_up(shared: SharedByHosts, connection: Connection, now_ps: int) -> None:
    """A busy or paused link delays a flow's turn, but its algorithm sees each timer on time."""
    sender = connection.sender
    while sender.timer_ps <= now_ps:
        sender.now_ps, sender.timer_ps = sender.timer_ps, NEVER_PS
        steer(shared, connection, shared.control.on_timer, 0)
    sender.now_ps = now_ps
