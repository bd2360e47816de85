"""The engine on veth pairs, in a namespace of the test's own."""

import asyncio
import select
import socket
import time
from contextlib import ExitStack

import numpy as np
import pytest
from scapy.utils import rdpcap

from p4fabric_engine.live.network import Line, RealTimeNetwork
from p4fabric_engine.network.world import DropReason
from p4fabric_engine.switch.switch import Switch, SwitchSettings
from support.namespace import add_veth, ip, private_network
from support.programs import config_of

ETH_P_ALL, SO_RCVBUFFORCE = 3, 33
PATIENCE_S = 120  # a first use compiles


def frame(number=0, size=200):
    return (bytes(12) + b"\x88\xb7" + number.to_bytes(4)).ljust(size, b"x")


class Rig:
    """`sender` is cabled to port 1 of a switch that sends all to port 2, and that to `receiver`."""

    def __init__(self, stack, outward, origin_s=0, slowdown=1, **interfaces):
        self.switch = Switch("s1", [1, 2], SwitchSettings())
        self.switch.load(config_of("tap"))
        self.network = RealTimeNetwork([self.switch], keep_lost_frames=True, slowdown=slowdown)
        self.network._loop.origin_ns -= origin_s * 10**9
        ends = []
        for number in (1, 2):
            add_veth(f"in{number}", f"out{number}")
            interface = self.network.open(f"in{number}", **interfaces)
            self.network.join(self.switch.ports[number].link, interface, outward, Line())
            ends.append(stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)))
            ends[-1].setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 10**7)
            ends[-1].bind((f"out{number}", ETH_P_ALL))
        self.sender, self.receiver = ends
        self.receiver.setblocking(False)

    async def receive(self, count):
        loop = asyncio.get_running_loop()
        async with asyncio.timeout(PATIENCE_S):
            return [await loop.sock_recv(self.receiver, 2000) for _ in range(count)]

    def exchange(self, frames, expected):
        async def run():
            async with self.network.running():
                for each in frames:
                    self.sender.send(each)
                return await self.receive(expected)

        return asyncio.run(run())


@pytest.fixture
def rig():
    with private_network(), ExitStack() as stack:
        yield lambda outward=None, **settings: Rig(stack, outward or Line(), **settings)


@pytest.mark.parametrize("days", [0, 50])
def test_frames_cross_whole_and_in_order_however_long_it_has_run(rig, days):
    frames = [frame(number, 60 + 3 * number) for number in range(480)]
    assert rig(origin_s=days * 86_400).exchange(frames, 480) == frames


def test_no_frame_comes_sooner_than_its_link_s_rate_and_delay_allow(rig):
    slow = rig(Line(rate_bps=10**8, delay_ps=3 * 10**8), slowdown=100)
    slow.network.trace(slow.switch.ports[2].link)
    start_s = time.monotonic()
    slow.exchange([frame(size=1250)] * 10, 10)
    assert time.monotonic() - start_s >= 100 * (10 * 100e-6 + 300e-6)
    departures_ps = slow.network.take_traced_frames()["time_ps"]
    assert len(departures_ps) == 10
    assert min(departures_ps[1:] - departures_ps[:-1]) >= 10**8


def test_a_batch_of_the_network_s_own_frames_comes_in_at_the_rate_of_their_link(rig):
    bench = rig(echo_rate_bps=10**6)
    bench.network.trace(bench.network.interfaces[0].port)
    bench.exchange([frame(size=1250)] * 10, 10)
    assert min(np.diff(bench.network.take_traced_frames()["time_ps"])) >= 10**10


def test_a_vlan_tag_is_kept_and_captured(rig, tmp_path):
    bench, tagged = rig(), bytes(12) + b"\x81\x00\x60\x2a" + frame()[12:]
    path = tmp_path / "out.pcap"
    bench.network.capture(bench.switch.ports[2].link, path, bench.network.wall_offset_ns)
    before_s = time.time()
    bench.exchange([tagged], 1)
    [captured] = rdpcap(str(path))
    assert bytes(captured) == tagged
    assert before_s - 1 < captured.time < time.time() + 1


def test_what_the_emulation_loses_is_counted_apart_from_what_the_network_does(rig):
    bench = rig(ring_frames=32)
    bench.switch.ports[2].link.loss_probability = 1

    async def run():
        batches = []
        async with bench.network.running(), asyncio.timeout(PATIENCE_S):
            with bench.network.paused():
                for number in range(50):
                    bench.sender.send(frame(number))
            while sum(map(len, batches)) < 32:
                await asyncio.sleep(0.01)
                batches.append(bench.network.take_lost_frames())
        return np.concatenate(batches)

    lost = asyncio.run(run())
    assert [bytes(start[:18]) for start in lost["start"]] == [frame(n)[:18] for n in range(32)]
    assert set(lost["reason"]) == {DropReason.LINK_DOWN}
    assert set(lost["port"]) == {bench.switch.ports[2].link.id}
    counts = bench.network.interfaces[0].counts()
    assert (counts.received, counts.overflowed) == (32, 18)


def test_a_frame_past_the_mtu_is_counted_and_the_next_still_goes(rig):
    bench = rig()
    ip("link set in2 mtu 500")
    assert bench.exchange([frame(1, 1000), frame(2)], 1) == [frame(2)]
    assert bench.network.interfaces[1].counts().refused == 1


def test_an_interface_that_was_down_for_a_while_refuses_nothing_afterwards(rig):
    bench, errors = rig(), select.poll()
    errors.register(bench.network.interfaces[1].record.descriptor, select.POLLERR)

    async def run():
        async with bench.network.running(), asyncio.timeout(PATIENCE_S):
            ip("link set in2 down")
            # Until that is read, the engine cannot sleep. No event says when it has been.
            while errors.poll(0):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            ip("link set in2 up")
            bench.sender.send(frame())
            return await bench.receive(1)

    assert asyncio.run(run()) == [frame()]


def test_python_hears_of_a_packet_for_the_cpu_without_any_interface():
    switch = Switch("s1", [], SwitchSettings(cpu_port=2))
    switch.load(config_of("tap"))
    network, heard = RealTimeNetwork([switch]), asyncio.Queue()
    switch.on_packet = lambda port, data: heard.put_nowait((port, data))

    async def run():
        async with network.running(), asyncio.timeout(PATIENCE_S):
            for number in range(100):
                with network.paused():
                    network.inject(switch, 2, frame(number))
                assert await heard.get() == (2, frame(number))

    asyncio.run(run())
