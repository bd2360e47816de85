"""What a host tells the switches' schedulers of a packet's urgency, in its destination MAC.

Two bytes say which kind of hint it is, and four hold it. An ACK's is 0, the most urgent.
"""

from p4fabric_engine.hosts.records import Flow
from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.machine import write16, write32
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.packet import Packet, first_byte

NO_HINT, SLACK, REMAINING, AGE = range(4)
_SLACK_MACS, _SIZE_MACS = 0x0651, 0x0652
_MOST = 2**31 - 1


@kernel
def write_hint(packet: Packet, flow: Flow, value: int) -> None:
    write16(first_byte(packet), _SLACK_MACS if flow.hint == SLACK else _SIZE_MACS)
    write32(first_byte(packet) + 2, min(max(value, 0), _MOST))


@cold_kernel
def hint_of(flow: Flow, now_ps: int) -> int:
    """For data. Each of a constant-rate flow's datagrams has the whole deadline to itself."""
    if flow.hint == SLACK:
        spent_ps = now_ps - flow.start_ps if flow.connection else 0
        return (flow.deadline_ps - spent_ps) // PS_PER_NS
    sender = flow.connection.sender
    if flow.hint == REMAINING:
        return flow.size_bytes - sender.acked_bytes
    return flow.connection.next_packet * sender.payload_bytes
