"""How much of a switch's buffer PFC gives each port."""

from p4fabric.topology import Port, Topology
from p4fabric_lab.inputs.transport import PfcSettings, Transport
from p4fabric_lab.paths import ROCE_FRAMES

_GROWTH_BYTES = 512  # the most that switches' programs can add to a packet


def host_rate_bps(topology: Topology) -> int:
    """The fastest host's."""
    return max((topology.uplink(host.name).rate_bps for host in topology.hosts), default=1)


def headroom_bytes(pfc: PfcSettings, transport: Transport, port: Port) -> int:
    """What can still come in once a port must pause.

    That is a round trip of the link, and three packets: the one that crossed the threshold, the
    one that the pause frame waits behind, and the one that the peer has just begun.
    """
    frames = transport.frame_sizes
    mtu_bytes = max(frames.payload, ROCE_FRAMES.payload) + frames.header + _GROWTH_BYTES
    return pfc.headroom or -(-2 * port.delay_ns * port.rate_bps // (8 * 10**9)) + 3 * mtu_bytes


def buffer_share(pfc: PfcSettings, port: Port, host_bps: int) -> float:
    """A port that is faster than the hosts' gets more, in proportion."""
    return min(1, pfc.threshold * max(1, port.rate_bps / host_bps))
