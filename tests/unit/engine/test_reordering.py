"""The receiver's buffer, against Algorithm 2 of Presto. A packet here is 100 bytes of its flow."""

import random

from scapy.layers.inet import IP, TCP, UDP, IPOption_NOP
from scapy.layers.l2 import Ether

from p4fabric_engine.native.kernels import EntryPoint
from p4fabric_engine.native.machine import move_bytes
from p4fabric_engine.native.records import Array
from p4fabric_engine.network.agenda import HORIZON_PS, Agenda, first_event, new_agenda
from p4fabric_engine.network.link import Port, expect, take_arrival
from p4fabric_engine.network.network import Network
from p4fabric_engine.network.world import World
from p4fabric_engine.packet import first_byte, new_packet
from p4fabric_engine.reordering.buffer import ReorderBuffer

US = 10**6
LEAST_US, LONGEST_US = 100, 10_000


@EntryPoint
def arrive(world: World, port: Port, frame: int, length: int, index: int, at_ps: int) -> None:
    packet = new_packet(world.whole_packets, length, length)
    move_bytes(first_byte(packet), frame, length)
    packet.flow = index
    expect(port, packet, at_ps)


@EntryPoint
def next_ps(agenda: Agenda) -> int:
    return first_event(agenda)[0]


@EntryPoint
def take_index(port: Port) -> int:
    return take_arrival(port).flow


def ethernet(flowcell):
    return Ether(
        src=(b"\x16" + (flowcell % 2**32).to_bytes(4) + b"\0").hex(":"), dst="02:" * 5 + "01"
    )


def data(flowcell, number, sport=1000, first=0, flags="A", size=100, **ip):
    tcp = TCP(sport=sport, seq=(first + 100 * number) % 2**32, flags=flags)
    return bytes(ethernet(flowcell) / IP(src="10.0.0.1", dst="10.0.0.2", **ip) / tcp / bytes(size))


def receive(*arrivals, holds=True):
    """Each is a time in us and a frame. Gives their indexes as TCP gets them, and when."""
    buffer = ReorderBuffer(LEAST_US * US, LONGEST_US * US, holds=holds)
    network = Network([], buffers=[buffer])
    link, host, agenda = Port.allocate(), Port.allocate(), Agenda.allocate()
    new_agenda(agenda, 1)
    host.agenda, link.peer = agenda, host
    buffer.intercept(link)
    for index, (time_us, frame) in enumerate(arrivals):
        memory = Array.allocate(int, len(frame))
        memory.values.view("u1")[: len(frame)] = list(frame)
        arrive(network.world, link.peer, memory.address, len(frame), index, time_us * US)
    network.run_for(10**6 * US)
    delivered = []
    while (time_ps := next_ps(agenda)) < HORIZON_PS:
        delivered.append((take_index(host), time_ps // US))
    return delivered, buffer


def order(*arrivals):
    return receive(*arrivals)[0]


OVERTAKEN = (1, data(1, 0)), (2, data(2, 2)), (3, data(2, 3)), (50, data(1, 1))


def test_a_flowcell_that_overtakes_waits_for_the_one_before():
    delivered, buffer = receive(*OVERTAKEN)
    assert delivered == [(0, 1), (3, 50), (1, 50), (2, 50)]
    assert (buffer.receiver.reordered_packets, buffer.receiver.exposed_packets) == (1, 0)


def test_without_holding_it_only_counts():
    delivered, buffer = receive(*OVERTAKEN, holds=False)
    assert delivered == [(0, 1), (1, 2), (2, 3), (3, 50)]
    assert (buffer.receiver.exposed_packets, buffer.receiver.timeouts) == (1, 0)


def test_a_gap_within_a_flowcell_is_a_loss_and_is_not_waited_on():
    assert order((1, data(1, 0)), (2, data(1, 2)), (3, data(2, 3))) == [(0, 1), (1, 2), (2, 3)]


def test_a_gap_between_flowcells_times_out_and_the_straggler_goes_straight_up():
    delivered, buffer = receive((1, data(1, 0)), (2, data(2, 2)), (500, data(1, 1)))
    assert delivered == [(0, 1), (1, 2 + LEAST_US), (2, 500)]
    assert (buffer.receiver.timeouts, buffer.receiver.exposed_packets) == (1, 1)


def test_a_retransmission_is_never_held():
    sent = (1, data(1, 0)), (2, data(1, 2)), (3, data(2, 1)), (4, data(2, 3))
    assert order(*sent) == [(0, 1), (1, 2), (2, 3), (3, 4)]


def test_a_segment_that_is_still_growing_outlasts_its_timeout():
    growing = [(20 * n, data(2, 1 + n)) for n in range(1, 11)]
    assert order((1, data(1, 0)), *growing)[1] == (1, 200 + LEAST_US // 4)


def test_the_timeout_grows_to_twice_what_gaps_take_to_fill():
    """Every other flowcell is 400 us late, which at first is too long. The last is lost."""
    arrivals = [(1, data(0, 0))]
    for n in range(1, 61):
        arrivals += [(1000 * n, data(2 * n, 2 * n)), (1000 * n + 400, data(2 * n - 1, 2 * n - 1))]
    delivered, buffer = receive(*arrivals[:-1])
    assert delivered[1] == (1, 1000 + LEAST_US)
    assert 790 <= delivered[-1][1] - 60_000 <= 800
    # 1 - (7/8)^n passes a half at n = 6.
    assert buffer.receiver.timeouts == 6 + 1


def test_numbers_may_wrap_and_headers_may_have_options():
    more = {"first": 2**32 - 150, "options": [IPOption_NOP()] * 4}
    sent = (1, data(-1, 0, **more)), (2, data(0, 2, **more)), (9, data(-1, 1, **more))
    assert order(*sent) == [(0, 1), (2, 9), (1, 9)]


def test_what_has_no_place_in_the_stream_passes_a_flow_that_waits():
    others = (
        data(3, 9, size=0),
        data(3, 9, sport=2000),
        data(3, 9, flags="A", frag=10),
        data(3, 9)[:40],
        bytes(ethernet(3) / IP(dst="10.0.0.2", src="10.0.0.1") / UDP() / bytes(100)),
    )
    delivered = order(*OVERTAKEN[:2], *((10, frame) for frame in others))
    assert delivered[1:] == [(2, 10), (3, 10), (4, 10), (5, 10), (6, 10), (1, 2 + LEAST_US)]


def test_a_new_connection_or_a_restarted_switch_begins_afresh():
    syn = data(5, 0, first=99, flags="S", size=0)
    for time_us, opening in ((10, syn), (3 * LONGEST_US, data(5, 0))):
        later = (time_us + 1, data(6, 2)), (time_us + 2, data(5, 1))
        delivered = order((1, data(900, 70)), (time_us, opening), *later)
        assert [index for index, _ in delivered] == [0, 1, 3, 2]


def test_flows_over_paths_of_any_delay_below_the_timeout_come_out_in_order():
    draw, sent = random.Random(1), []
    for sport in range(10):
        for flowcell in range(12):
            delay_us = draw.randrange(LEAST_US) if flowcell else 0
            for number in range(3 * flowcell, 3 * flowcell + 3):
                sent.append((1 + number + delay_us, sport, number, flowcell))
    sent.sort()
    delivered = order(*((time_us, data(cell, n, sport)) for time_us, sport, n, cell in sent))
    for sport in range(10):
        assert [sent[i][2] for i, _ in delivered if sent[i][1] == sport] == list(range(36))
