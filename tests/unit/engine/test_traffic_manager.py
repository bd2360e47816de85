"""Rings, pause, round robin, shapers and depths, on a port that sends 1,000 bytes in 8 us."""

import struct
from collections import Counter

import pytest

from p4fabric_engine.network.link import ps_per_byte
from p4fabric_engine.program.records import Request
from p4fabric_engine.switch.queue_setup import QueueSetup
from support.bench import MICROSECOND_PS, Bench
from support.programs import config_of

PORT = 2
ORDERS = struct.Struct(">BBBIII")


class Port:
    def __init__(self):
        self.bench = Bench(config_of("queues"))
        self.bench.switch.ports[PORT].link.ps_per_byte = ps_per_byte(10**9)
        self.setup = QueueSetup(self.bench.switch)

    def offer(self, *queues, size=1000):
        for queue in queues:
            self._inject(ORDERS.pack(queue, 0, 0, 0, 0, 0).ljust(size, b"x"))

    def ask(self, request, first_queue=0, paused=()):
        self._inject(ORDERS.pack(0, request, first_queue, sum(1 << q for q in paused), 0, 0))

    def _inject(self, frame):
        self.bench.network.inject(self.bench.switch, 1, frame)

    def frames(self, time_us):
        self.bench.packets.clear()
        self.bench.network.run_for(time_us * MICROSECOND_PS)
        return [frame for _, frame in self.bench.packets]

    def served(self, time_us=1000):
        return [frame[0] for frame in self.frames(time_us)]


@pytest.fixture
def port():
    return Port()


def test_all_32_queues_are_served_highest_first(port):
    port.offer(0, 1, 31, 8, 20)
    assert port.served() == [0, 31, 20, 8, 1]


def test_a_ring_is_served_from_the_queue_that_p4_or_the_driver_names(port):
    port.setup.arrange(PORT, [[7], range(16, 20)])
    port.ask(Request.ROTATE, first_queue=18)
    port.offer(0, 31, 16, 17, 18, 19, 7)
    assert port.served() == [0, 7, 18, 19, 16, 17, 31]
    port.setup.rotate(PORT, 17)
    port.offer(0, 16, 17, 18, 19)
    assert port.served() == [0, 17, 18, 19, 16]


def test_a_paused_queue_waits_though_the_link_is_free(port):
    port.ask(Request.PAUSE, paused=[5, 6])
    port.offer(5, 6, 1)
    assert port.served() == [1]
    port.ask(Request.PAUSE, paused=[6])
    assert port.served() == [5]
    port.setup.resume(PORT, port.bench.network.now_ps)
    assert port.served() == [6]


def test_round_robin_shares_bytes_by_the_quanta_whatever_the_packet_sizes(port):
    port.setup.arrange(PORT, [{1: 1000, 2: 3000, 3: 1000}])
    for queue, size in {1: 1500, 2: 700, 3: 100}.items():
        port.offer(*[queue] * (500_000 // size), size=size)
    sent = Counter()
    for frame in port.frames(4000):
        sent[frame[0]] += len(frame)
    assert sent == pytest.approx({1: 100_000, 2: 300_000, 3: 100_000}, abs=4000)


def test_a_shaper_holds_its_queue_to_a_burst_and_a_rate_and_leaves_others_the_rest(port):
    port.setup.shape(PORT, 9, 10**8, 5000, port.bench.network.now_ps)
    port.offer(*[9] * 200, *[1] * 2000)
    assert port.served(47) == [9] * 6
    assert Counter(port.served(8000)) == pytest.approx({9: 100, 1: 900}, abs=1)
    port.setup.shape(PORT, 9, None, 0, port.bench.network.now_ps)
    assert set(port.served(400)) == {9}


def test_a_lone_shaped_queue_is_woken_in_time(port):
    port.setup.shape(PORT, 0, 10**8, 0, port.bench.network.now_ps)
    port.offer(*[0] * 50)
    assert len(port.served(801)) == 11


def test_ingress_reads_what_waits_at_a_port_and_in_a_queue(port):
    port.offer(1, 1, 2, 1, 2)
    assert sorted(ORDERS.unpack_from(frame)[-2:] for frame in port.frames(100)) == [
        (0, 0), (0, 0), (1, 0), (2, 1), (3, 1),
    ]  # fmt: skip
    port.offer(1)
    assert ORDERS.unpack_from(*port.frames(100))[-2:] == (0, 0)


def test_queues_drain_after_their_program_is_unloaded(port):
    port.offer(1, 2, 3)
    assert port.served(1) == [1]
    port.bench.switch.unload()
    assert port.served() == [3, 2]


@pytest.mark.parametrize("levels", [[[32]], [[1], [1]], [[]], [{1: 0}]])
def test_a_layout_that_could_hang_the_port_is_refused(port, levels):
    with pytest.raises(ValueError, match=r"levels|quantum"):
        port.setup.arrange(PORT, levels)
