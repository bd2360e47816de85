"""The receiving end of a reliable flow, whatever its frames look like. No ACK is delayed."""

from p4fabric_engine.hosts import packet_sets
from p4fabric_engine.hosts.packet_sets import contains
from p4fabric_engine.hosts.records import Flow, SharedByHosts, payload_of
from p4fabric_engine.native.kernels import cold_kernel, kernel

# How to answer a packet.
SILENCE, ACKNOWLEDGE, REPORT_GAP = range(3)


@kernel
def _deliver(shared: SharedByHosts, flow: Flow, packet: int) -> None:
    flow.delivered_packets += 1
    flow.delivered_bytes += payload_of(shared, flow, packet)


@kernel
def accept(shared: SharedByHosts, flow: Flow, packet: int) -> int:
    if packet * shared.payload_bytes >= flow.size_bytes:
        return SILENCE
    if packet > flow.expected_packet:
        return _accept_early(shared, flow, packet)
    if packet == flow.expected_packet:
        _deliver(shared, flow, packet)
        flow.expected_packet += 1
        while packet_sets.discard(shared.sets, flow.early, flow.expected_packet):
            flow.expected_packet += 1
        if flow.early.count == 0 or flow.block_end <= flow.expected_packet:
            flow.block_first = flow.block_end = 0
    return ACKNOWLEDGE


@cold_kernel
def _accept_early(shared: SharedByHosts, flow: Flow, packet: int) -> int:
    if not shared.loss_threshold:
        # One NAK for a gap, and another only if the sender went back and lost the packet again.
        already_asked = 0 < flow.block_end <= packet
        flow.block_first, flow.block_end = packet, packet + 1
        return SILENCE if already_asked else REPORT_GAP
    if packet >= flow.expected_packet + shared.span_packets:
        return SILENCE
    if not contains(flow.early, packet):
        packet_sets.add(shared.sets, flow.early, packet)
        _deliver(shared, flow, packet)
    if not flow.block_first <= packet <= flow.block_end:
        flow.block_first, flow.block_end = packet_sets.run_start(flow.early, packet), packet
    flow.block_end = packet_sets.run_end(flow.early, flow.block_end)
    return REPORT_GAP
