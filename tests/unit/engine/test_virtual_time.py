import asyncio

import pytest

from p4fabric_engine.network.virtual_time import VirtualTimeLoop
from support.bench import Bench
from support.programs import config_of


def run(bench, coroutine):
    with asyncio.Runner(loop_factory=lambda: VirtualTimeLoop(bench.network)) as runner:
        return runner.run(coroutine)


def test_sleeping_moves_the_network_s_clock():
    bench = Bench()
    run(bench, asyncio.sleep(600))
    assert bench.network.now_ps == 600 * 10**12


def test_a_packet_for_python_wakes_it_after_exactly_the_control_latency():
    bench = Bench(config_of("tap"))

    async def wait():
        arrived = asyncio.Event()
        bench.switch.on_packet = lambda *_: arrived.set()
        bench.switch.generate([bytes(100)], period_ps=10**12, first_ps=123_456)
        await arrived.wait()
        return bench.network.now_ps

    assert run(bench, wait()) == 123_456 + bench.network.world.output_latency_ps


def test_a_flood_of_packets_wakes_python_in_batches_and_none_is_much_later():
    bench, times_ps = Bench(config_of("tap")), []
    latency_ps, period_ps = bench.network.world.output_latency_ps, 5000
    bench.switch.on_packet = lambda *_: times_ps.append(bench.network.now_ps)
    bench.switch.generate([bytes(100)], period_ps, first_ps=0)
    bench.network.run_for(3 * latency_ps)
    late_ps = [time_ps - latency_ps - n * period_ps for n, time_ps in enumerate(times_ps)]
    assert len(set(times_ps)) == 2 * 32 + 1 < len(times_ps) / 5
    assert 0 == min(late_ps) < max(late_ps) <= latency_ps / 32


def test_waiting_for_what_never_comes_ends_with_an_error():
    with pytest.raises(OverflowError, match="75 minutes"):
        run(Bench(), asyncio.Event().wait())


def test_timers_fire_on_their_picosecond_and_ties_in_the_order_they_were_set():
    bench, fired = Bench(), []
    times_ps = [1000, 1001, *[5000, 3000] * 20]

    async def wait():
        loop = asyncio.get_running_loop()
        for index, time_ps in enumerate(times_ps):
            loop.call_at(time_ps / 1e12, lambda i=index: fired.append((bench.network.now_ps, i)))
        await asyncio.sleep(1)

    run(bench, wait())
    assert fired == sorted((time_ps, index) for index, time_ps in enumerate(times_ps))
