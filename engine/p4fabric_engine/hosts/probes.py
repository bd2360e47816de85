"""A host's probing agent. It sends the datagrams that it was given, and logs those that come.

A probe ends with its number, its round, the time at which it left and that time's root.
"""

from p4fabric_engine.hosts import frames
from p4fabric_engine.hosts.clock import NicClock
from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.layout import U8, U32
from p4fabric_engine.native.log import Log, append
from p4fabric_engine.native.machine import move_bytes, read32, read64, write32, write64
from p4fabric_engine.native.pool import Pool
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.network.oscillator import timestamp
from p4fabric_engine.packet import Packet, first_byte, new_packet

PROBE_PORT = 4799
_FRAME_BYTES = 64
# From a probe's end.
_NUMBER, _ROUND, _TIME, _ROOT = -20, -16, -12, -4
_TIME_MASK = 2**48 - 1
_NO_ROOT, _MACHINE = 0, 1


class Series(Record):
    """Datagrams of one length, which take turns at even gaps. Their numbers are consecutive."""

    datagrams: Array[U8]
    datagram_bytes: int
    count: int
    first_number: int
    start_ps: int
    gap_ps: float
    sent: int


class Arrival(Record):
    number: U32
    round: U32
    delay_ns: int
    is_timed: bool  # both ends were synchronized, and to one root


class Prober(Record):
    next_ps: int
    next_series: Series
    series: Array[Series]
    series_count: int
    arrivals: Log


_ARRIVAL_BYTES = Arrival.size()


@kernel
def _due_ps(series: Series) -> int:
    return series.start_ps + int(series.sent * series.gap_ps)


@kernel
def plan_probe(prober: Prober) -> None:
    for index in range(prober.series_count):
        series = prober.series[index]
        if index == 0 or _due_ps(series) < prober.next_ps:
            prober.next_ps, prober.next_series = _due_ps(series), series


@kernel
def _fabric_time(clock: NicClock, now_ps: int) -> tuple[int, int]:
    """In nanoseconds, and its root. Hosts without a synchronized clock share the machine's."""
    if not clock:
        return now_ps // PS_PER_NS, _MACHINE
    ticks = timestamp(clock.oscillator, now_ps, clock.tick_ps) + clock.state.offset
    return ticks & _TIME_MASK, clock.state.root if clock.state.base > 0 else _NO_ROOT


@cold_kernel
def next_probe(pool: Pool, prober: Prober, mac: int, clock: NicClock, now_ps: int) -> Packet:
    series = prober.next_series
    index, length = series.sent % series.count, frames.IP_OFFSET + series.datagram_bytes
    packet = new_packet(pool, length, length)
    frame = first_byte(packet)
    frames.write_ethernet(frame, mac)
    datagram = series.datagrams.address + index * series.datagram_bytes
    move_bytes(frame + frames.IP_OFFSET, datagram, series.datagram_bytes)
    time_ns, root = _fabric_time(clock, now_ps)
    write32(frame + length + _NUMBER, series.first_number + index)
    write32(frame + length + _ROUND, series.sent // series.count)
    write64(frame + length + _TIME, time_ns)
    write32(frame + length + _ROOT, root)
    series.sent += 1
    plan_probe(prober)
    return packet


@cold_kernel
def receive_probe(prober: Prober, ip: int, clock: NicClock, packet: Packet, now_ps: int) -> bool:
    """Whether the packet was one."""
    frame = first_byte(packet)
    if (
        packet.held != _FRAME_BYTES
        or frames.protocol_for(frame, ip) != frames.UDP_PROTOCOL
        or frames.destination_port(frame) != PROBE_PORT
    ):
        return False
    end = frame + _FRAME_BYTES
    time_ns, root = _fabric_time(clock, now_ps)
    arrival = Arrival(append(prober.arrivals, _ARRIVAL_BYTES))
    arrival.number, arrival.round = read32(end + _NUMBER), read32(end + _ROUND)
    arrival.delay_ns = frames.unwrap(time_ns - read64(end + _TIME), 0, _TIME_MASK)
    arrival.is_timed = root != _NO_ROOT and root == read32(end + _ROOT)
    return True
