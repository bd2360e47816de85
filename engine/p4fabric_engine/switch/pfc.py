"""Priority flow control. A packet in a lossless queue is charged to the port that it came in by.

A port may fill a share of the free buffer. Past that it pauses its peer, and what is still on its
way goes into headroom that is the port's alone. Each priority is charged and paused apart.
"""

from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.layout import I32
from p4fabric_engine.native.log import append
from p4fabric_engine.native.records import NULL, Record
from p4fabric_engine.network.pause_frames import HIGH, priority_of, says_stop, send_pause_frame
from p4fabric_engine.network.world import World
from p4fabric_engine.packet import Packet
from p4fabric_engine.switch.records import PORT_NUMBERS, Datapath, SwitchPort

# Below the threshold, so that a port does not pause and resume for every packet.
_RESUME_OFFSET_BYTES = 3000


class PauseChange(Record):
    time_ps: int  # when the peer hears of it
    port: I32  # the peer's
    stop: bool


_CHANGE_BYTES = PauseChange.size()


@kernel
def charged_port(switch: Datapath, packet: Packet) -> SwitchPort:
    """None if the packet may be lost: it is in another queue, or came by no link."""
    if not switch.lossless_queues >> packet.phv.priority & 1:
        return SwitchPort(NULL)
    port = switch.port_by_number[packet.phv.ingress_port % PORT_NUMBERS]
    return port if port.link.peer else SwitchPort(NULL)


@kernel
def _priority(switch: Datapath, packet: Packet) -> int:
    return switch.lossless_classes[HIGH].queues >> packet.phv.priority & 1


@kernel
def obey(switch: Datapath, port: SwitchPort, frame: Packet) -> None:
    queues = switch.lossless_classes[priority_of(frame)].queues
    port.queues.paused = port.queues.paused & ~queues | queues * says_stop(frame)


@cold_kernel
def _tell_peer(
    world: World, switch: Datapath, port: SwitchPort, priority: int, stop: bool, now_ps: int
) -> None:
    port.intakes[priority].is_pausing = stop
    change = PauseChange(append(switch.lossless_classes[priority].changes, _CHANGE_BYTES))
    change.time_ps = send_pause_frame(world, port.link, priority, stop, now_ps)
    change.port, change.stop = port.link.peer.id, stop


@kernel
def admit(world: World, switch: Datapath, port: SwitchPort, packet: Packet, now_ps: int) -> bool:
    """Whether there is room. Headroom that a packet takes is lent to the buffer."""
    priority, length = _priority(switch, packet), packet.length
    intake, buffer = port.intakes[priority], switch.buffer
    if not intake.is_pausing:
        if intake.shared_bytes + length <= intake.share * buffer.free_bytes:
            intake.shared_bytes += length
            return True
        if length <= intake.headroom_bytes:  # or no packet would be there to lift the pause
            _tell_peer(world, switch, port, priority, True, now_ps)
    if intake.used_headroom_bytes + length > intake.headroom_bytes:
        return False
    intake.used_headroom_bytes += length
    buffer.free_bytes += length
    return True


@kernel
def release(world: World, switch: Datapath, port: SwitchPort, packet: Packet, now_ps: int) -> None:
    """Headroom is freed first, and all of it before a pause is lifted."""
    priority, length = _priority(switch, packet), packet.length
    intake, buffer = port.intakes[priority], switch.buffer
    from_headroom = min(length, intake.used_headroom_bytes)
    intake.used_headroom_bytes -= from_headroom
    intake.shared_bytes -= length - from_headroom
    buffer.free_bytes -= from_headroom
    if intake.is_pausing and intake.used_headroom_bytes == 0:
        resume_bytes = max(0.0, intake.share * buffer.free_bytes - _RESUME_OFFSET_BYTES)
        if intake.shared_bytes <= resume_bytes:
            _tell_peer(world, switch, port, priority, False, now_ps)
