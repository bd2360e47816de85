"""Replication and the traffic manager. BMv2's docs/simple_switch.md gives the instance types."""

import struct
from collections import namedtuple

import pytest

from p4fabric_engine.network.link import ps_per_byte
from p4fabric_engine.switch.calls import ActionCall
from support.bench import MICROSECOND_PS, Bench
from support.programs import config_of

FIELDS = "op port priority instance_type kept forgotten instance depth waited setting"
Probe = namedtuple("Probe", FIELDS, defaults=[0] * 10)
LAYOUT = struct.Struct(">6BHIIB")
CLONE, CLONE_IN_EGRESS, RESUBMIT, RECIRCULATE, MULTICAST, TRUNCATE, FOR_EVER = range(1, 8)


def frame(size=100, **fields):
    return LAYOUT.pack(*Probe(**fields)).ljust(size, b"x")


def seen(packets, *names):
    probes = [(port, Probe(*LAYOUT.unpack_from(data))) for port, data in packets]
    return [(port, *(getattr(probe, name) for name in names)) for port, probe in probes]


@pytest.fixture
def bench():
    return Bench(config_of("journeys"))


def burst(frames, **settings):
    """What leaves when these arrive together, for ports that send a byte in 8 ns."""
    bench = Bench(config_of("journeys"), **settings)
    for port in bench.switch.ports.values():
        port.link.ps_per_byte = ps_per_byte(10**9)
    for each in frames:
        bench.network.inject(bench.switch, 1, each)
    bench.network.run_for(10_000 * MICROSECOND_PS)
    return bench.packets


def test_an_ingress_clone_is_the_packet_as_it_arrived_with_only_the_listed_metadata(bench):
    bench.switch.clone_sessions.set(5, [(7, 9)])
    packets = sorted(bench.send(frame(op=CLONE, port=2)))
    assert seen(packets, "op", "instance_type", "kept", "forgotten", "instance") == [
        (2, 0, 0, 0xAA, 0xBB, 0),
        (7, CLONE, 1, 0xAA, 0, 9),
    ]


def test_an_egress_clone_is_the_packet_as_egress_left_it_cut_to_its_session_s_length(bench):
    bench.switch.clone_sessions.set(5, [(7, 0)], truncated_length=30)
    packets = sorted(bench.send(frame(op=CLONE_IN_EGRESS, port=2)))
    assert seen(packets, "op", "instance_type", "forgotten") == [(2, 0, 0, 0xBB), (7, 0, 2, 0)]
    assert [len(data) for _, data in packets] == [100, 30]


def test_a_clone_without_a_session_is_not_made(bench):
    assert seen(bench.send(frame(op=CLONE, port=2))) == [(2,)]


@pytest.mark.parametrize(("op", "instance_type"), [(RESUBMIT, 6), (RECIRCULATE, 4)])
def test_a_packet_that_goes_round_keeps_only_the_listed_metadata(bench, op, instance_type):
    packets = bench.send(frame(op=op, port=2))
    assert seen(packets, "instance_type", "kept", "forgotten") == [(2, instance_type, 0xAA, 0)]


def test_endless_recirculation_neither_stops_the_clock_nor_blocks_other_packets(bench):
    assert bench.send(frame(op=FOR_EVER, port=2)) == []
    assert seen(bench.send(frame(port=3))) == [(3,)]


def test_multicast_makes_a_copy_for_each_replica_and_frees_them_all(bench):
    bench.switch.multicast_groups.set(4, [(2, 10), (2, 11), (3, 12)])
    packets = sorted(bench.send(frame(op=MULTICAST, port=4)))
    assert seen(packets, "instance_type", "instance") == [(2, 5, 10), (2, 5, 11), (3, 5, 12)]
    assert bench.send(frame(op=MULTICAST, port=5)) == []
    assert bench.network.world.whole_packets.in_use == bench.loaded.record.phvs.in_use == 0


def test_truncate_keeps_the_first_bytes(bench):
    assert bench.send(frame(op=TRUNCATE, port=2)) == [(2, bytes([TRUNCATE, 2, 0]))]


def test_nothing_leaves_by_a_port_that_does_not_exist(bench):
    assert bench.send(frame(port=99)) == []


def test_a_specialised_table_still_obeys_the_control_plane(bench):
    table, settings = bench.loaded.table("ingress.setting"), []
    table.set_default(ActionCall("ingress.set", (7,)))
    bench.loaded.specialise()
    for action in (ActionCall("ingress.set", (8,)), ActionCall("NoAction")):
        settings += seen(bench.send(frame(port=2)), "setting")
        table.set_default(action)
    assert settings + seen(bench.send(frame(port=2)), "setting") == [(2, 7), (2, 8), (2, 0)]


def test_queued_packets_finish_under_the_program_that_parsed_them(bench):
    bench.switch.ports[2].link.ps_per_byte = ps_per_byte(10**6)
    bench.send(frame(port=2))
    bench.send(frame(port=2))
    bench.switch.load(config_of("language"))
    bench.network.run_for(10_000 * MICROSECOND_PS)
    assert seen(bench.packets, "kept") == [(2, 0xAA)]


def test_by_default_depth_is_in_packets_and_time_in_microseconds():
    packets = burst([frame(1000, port=2)] * 4)
    assert seen(packets, "depth", "waited") == [(2, 0, 0), (2, 2, 8), (2, 1, 16), (2, 0, 24)]


def test_as_an_asic_depth_is_in_cells_and_time_in_nanoseconds():
    packets = burst([frame(81, port=2)] * 3, clock_tick_ns=1, queue_unit="cells")
    assert seen(packets, "depth", "waited") == [(2, 0, 0), (2, 2, 648), (2, 0, 1296)]


def test_the_highest_priority_leaves_first():
    packets = burst([frame(port=2, priority=priority) for priority in (0, 1, 7, 0, 3)])
    assert [priority for _, priority in seen(packets, "priority")] == [0, 7, 3, 1, 0]


def test_a_priority_without_a_queue_is_dropped():
    packets = burst([frame(port=2, priority=priority) for priority in (1, 2)], queue_count=2)
    assert seen(packets, "priority") == [(2, 1)]


def test_a_congested_port_takes_half_the_buffer_and_the_next_half_of_the_rest():
    frames = [frame(1000, port=2)] * 100 + [frame(1000, port=3)] * 100
    ports = [port for port, _ in burst(frames, buffer_bytes=40_000)]
    on_the_wire = 1
    assert (ports.count(2), ports.count(3)) == (20 + on_the_wire, 10 + on_the_wire)


def test_the_generator_sends_its_packets_once_in_every_period(bench):
    bench.switch.generate([frame(port=2), frame(port=3)], 10 * MICROSECOND_PS, first_ps=0)
    bench.network.run_for(35 * MICROSECOND_PS)
    assert [port for port, _ in bench.packets] == [2, 3] * 4
