"""Records at the hosts what their connections cannot work out again (DETER, 6.3 and 6.4).

That is what the network did to their packets, the order in which each source met its ACKs, its
turns and its time-outs, and samples of when packets left. An algorithm that reads the clock or the
switches' stamps needs those too. A host that is not recorded runs code with none of this in it.
"""

from typing import Annotated

import numpy as np

from p4fabric_engine.hosts import frames, nic, tcp
from p4fabric_engine.hosts.feedback import FEEDBACK_BYTES
from p4fabric_engine.hosts.frames import IP_OFFSET, UDP_PAYLOAD_OFFSET
from p4fabric_engine.hosts.nic import ARRIVING, TAKING_TURN, Observer
from p4fabric_engine.hosts.records import Flow, Nic
from p4fabric_engine.hosts.stamps import telemetry_bytes
from p4fabric_engine.native.kernels import EntryPoint, cold_kernel, kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.native.log import Log, append, drain, new_log
from p4fabric_engine.native.machine import read16, read32
from p4fabric_engine.native.records import NULL, Array, Record
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.network.network import Network
from p4fabric_engine.network.world import World
from p4fabric_engine.packet import NO_FLOW, Packet, first_byte
from p4fabric_engine.replay.streams import (
    ACTION_BITS,
    SENT,
    STREAMS,
    TIMED_OUT,
    Recording,
    Runs,
    Stream,
    digest_after,
)

# DETER's 5 us at 10 Gb/s.
TOLERANCE_BYTES = 6250
# Of the 65,536 IP ids, so many count as earlier than the last, and the rest as later.
_LATE_IDS = 16384


class Run(Record):
    key: int  # its end times STREAMS, and its stream
    value: int
    repeats: int


class Sampler(Record):
    """Algorithm 12, with the gap between packets in place of its inverse, the rate."""

    first_ns: int
    packets: int
    least_gap_ns: int
    most_gap_ns: int
    expected_ns: int  # of the first, by the sample before


class End(Record):
    """Only its own host touches it."""

    runs: Annotated[Array[Run], Inline(STREAMS)]
    sampler: Annotated[Sampler, Inline()]
    next_id: int
    acks: int  # since its last action
    clock_ps: int
    digest: int


class HostRecorder(Record):
    observer: Annotated[Observer, Inline()]
    nic: Nic
    ends: Array[End]
    log: Log
    has_clock: bool
    tolerance_ns: int
    turn: Flow  # the one that is taking it
    is_timing_out: bool


_RUN_BYTES = Run.size()


@cold_kernel
def _close_run(log: Log, run: Run) -> None:
    if run.repeats:
        closed = Run(append(log, _RUN_BYTES))
        closed.key, closed.value, closed.repeats = run.key, run.value, run.repeats
        run.repeats = 0


@kernel
def _note(log: Log, end: End, stream: int, value: int) -> None:
    run = end.runs[stream]
    if value != run.value:
        _close_run(log, run)
    run.value = value
    run.repeats += 1


@cold_kernel
def _close_sample(log: Log, end: End) -> None:
    sampler = end.sampler
    if sampler.packets:
        gap_ns = max(0, sampler.least_gap_ns + sampler.most_gap_ns >> 1)
        _note(log, end, Stream.SAMPLE_PACKETS.value, sampler.packets)
        _note(log, end, Stream.SAMPLE_GAP.value, gap_ns)
        _note(log, end, Stream.SAMPLE_LAG.value, sampler.first_ns - sampler.expected_ns)
        sampler.expected_ns = sampler.first_ns + sampler.packets * gap_ns


@kernel
def _sample(log: Log, end: End, time_ns: int, tolerance_ns: int) -> None:
    sampler = end.sampler
    if sampler.packets:
        least_ns = -((sampler.first_ns + tolerance_ns - time_ns) // sampler.packets)
        most_ns = (time_ns + tolerance_ns - sampler.first_ns) // sampler.packets
        if sampler.packets > 1:
            least_ns = max(least_ns, sampler.least_gap_ns)
            most_ns = min(most_ns, sampler.most_gap_ns)
        if least_ns <= most_ns:
            sampler.least_gap_ns, sampler.most_gap_ns = least_ns, most_ns
            sampler.packets += 1
            return
    _close_sample(log, end)
    sampler.first_ns, sampler.packets = time_ns, 1
    sampler.least_gap_ns = sampler.most_gap_ns = 0


@kernel
def _note_clock(log: Log, end: End, since_start_ps: int) -> None:
    _note(log, end, Stream.CLOCK.value, since_start_ps - end.clock_ps)
    end.clock_ps = since_start_ps


@kernel
def _note_arrival(recorder: HostRecorder, packet: Packet, now_ps: int) -> None:
    flow, is_ack = nic.identify(recorder.nic, packet)
    if not flow:
        return
    shared, log, frame = recorder.nic.shared, recorder.log, first_byte(packet)
    end = recorder.ends[2 * flow.number + (not is_ack)]
    skipped = (read16(frame + IP_OFFSET + 4) - end.next_id + _LATE_IDS & 0xFFFF) - _LATE_IDS
    end.next_id += skipped + 1
    end.acks += is_ack
    _note(log, end, Stream.ARRIVALS.value, 2 * skipped + frames.is_marked(frame))
    if flow.rate_bps:
        return
    if recorder.has_clock and (is_ack or shared.has_pairs):
        _note_clock(log, end, now_ps - flow.start_ps)
    if is_ack and flow.protocol == frames.TCP_PROTOCOL:
        _note(log, end, Stream.TELEMETRY.value, read16(frame + tcp.WINDOW_OFFSET))
    if not is_ack and (shared.has_stamps or shared.has_feedback):
        start = frame + UDP_PAYLOAD_OFFSET
        size = telemetry_bytes(start) if shared.has_stamps else FEEDBACK_BYTES
        _note(log, end, Stream.TELEMETRY.value, size)
        for offset in range(0, size, 4):
            _note(log, end, Stream.TELEMETRY.value, read32(start + offset))


@kernel
def _note_action(recorder: HostRecorder, flow: Flow, action: int, now_ps: int) -> None:
    end = recorder.ends[2 * flow.number]
    _note(recorder.log, end, Stream.ACTIONS.value, end.acks << ACTION_BITS | action)
    end.acks = 0
    if recorder.has_clock and not flow.rate_bps:
        _note_clock(recorder.log, end, now_ps - flow.start_ps)


@EntryPoint
def _observe(recorder: HostRecorder, event: int, subject: int, now_ps: int) -> None:
    if event == ARRIVING:
        _note_arrival(recorder, Packet(subject), now_ps)
        return
    if event == TAKING_TURN:
        recorder.turn, connection = Flow(subject), Flow(subject).connection
        recorder.is_timing_out = now_ps >= connection.timeout_ps if connection else False
        return
    packet = Packet(subject)
    action = TIMED_OUT * recorder.is_timing_out + (SENT if packet else 0)
    if recorder.turn and action:
        _note_action(recorder, recorder.turn, action, now_ps)
    recorder.turn = NULL
    if packet and packet.flow != NO_FLOW:
        flow = recorder.nic.shared.flows[packet.flow]
        end = recorder.ends[2 * flow.number + packet.is_ack]
        end.digest = digest_after(end.digest, flow, packet)
        _sample(recorder.log, end, (now_ps - flow.start_ps) // PS_PER_NS, recorder.tolerance_ns)


@EntryPoint
def _run_recorded_host(world: World, recorder: HostRecorder, until_ps: int) -> None:
    nic.handle_events(world, recorder.nic, until_ps, recorder.observer)


@EntryPoint
def _close(log: Log, ends: Array[End], count: int) -> None:
    for number in range(count):
        _close_sample(log, ends[number])
        for stream in range(STREAMS):
            _close_run(log, ends[number].runs[stream])


class Recorder:
    """Records every host of a network, from before its first packet."""

    def __init__(self, network: Network, flow_count: int, *, has_clock: bool) -> None:
        self._network, self._has_clock = network, has_clock
        self._ends = Array.allocate(End, 2 * flow_count)
        keys = self._ends.values["runs"]["key"]
        keys[:] = np.arange(keys.size).reshape(keys.shape)
        self._logs = [new_log() for _ in network.worlds]
        self._recorders = []
        for host in network.hosts:
            recorder = HostRecorder.allocate(
                nic=host.nic,
                ends=self._ends,
                log=self._logs[network.shard_of(host)],
                has_clock=has_clock,
                tolerance_ns=int(TOLERANCE_BYTES * host.port.ps_per_byte / PS_PER_NS),
            )
            recorder.observer.function = _observe.address
            network.delegate(host, _run_recorded_host.address, recorder)
            self._recorders.append(recorder)

    def finish(self) -> Recording:
        count = len(self._ends.values)
        with self._network.paused():
            _close(self._logs[-1], self._ends, count)
            runs = np.frombuffer(b"".join(map(drain, self._logs)), Run.layout().dtype)
        runs = runs.take(np.argsort(runs["key"], kind="stable"))
        streams = {}
        for stream in Stream:
            own = runs.compress(runs["key"] % STREAMS == stream)
            counts = np.bincount(own["key"] // STREAMS, minlength=count)
            streams[stream] = Runs(counts, own["value"].copy(), own["repeats"].copy())
        return Recording(streams, self._ends.values["digest"].copy(), self._has_clock)
