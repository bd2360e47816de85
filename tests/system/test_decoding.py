"""Decoding off the loop: the same tables when it keeps up, and gaps when it does not."""

import asyncio
import pickle
import random
import threading
from functools import partial

import numpy as np
import pytest

from p4fabric import app
from p4fabric.decoding import ClusterError, DecodingSettings, FallenBehindError, RealTimeDecoder
from p4fabric.flows.flowset import decode_flowset, encode_flowset
from p4fabric.flows.network import decode_network
from p4fabric.loss.digest import decode_losses
from p4fabric_lab.flow_trials import fat_tree_trial, trial_flows
from p4fabric_lab.serve.decoding_cluster import DecodingCluster, open_decoder
from support.radar_runs import leaf_spine, rows, simulate, udp
from support.servers import dask_cluster
from support.waiting import until

SCENARIO = {
    "topology": leaf_spine(spines=1),
    "duration": "40ms",
    "features": {"flow_radar": {"epoch": "2ms", "cells": 4}, "loss_radar": {}},
    "traffic": [udp("h1", "h3", "100Mbps")] * 6 + [udp("h2", "h5", "100Mbps")] * 8,
    "faults": [{"random_drop": {"link": ["leaf1", "spine1"], "rate": 0.02}}],
}


class Delayed(RealTimeDecoder):
    """In virtual time. Jobs and results are pickled, as on their way to a worker and back."""

    def __init__(self, decode_s, analyze_s, **settings):
        super().__init__(DecodingSettings(**settings))
        self._decode_s, self._analyze_s, self.peak_bytes = decode_s, analyze_s, 0

    async def _place(self, job):
        await asyncio.sleep(self._decode_s(job))
        return pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(job))()))

    async def analyze(self, job):
        await asyncio.sleep(self._analyze_s)
        self.peak_bytes = max(self.peak_bytes, self.backlog_bytes)
        return job()


def run_with(decoder, monkeypatch):
    monkeypatch.setattr(app, "Decoder", lambda: decoder)
    return simulate(**SCENARIO)


def test_epochs_that_decode_out_of_order_give_the_same_tables(monkeypatch):
    expected, delays = simulate(**SCENARIO), random.Random(1)
    together = []

    def delay_s(job):
        if job.func in (decode_flowset, decode_losses):
            return 0
        together.append(job)
        return delays.uniform(0, 0.01)

    tables = run_with(Delayed(delay_s, 0.001), monkeypatch)
    assert len(together) > 10
    for name in ("flow_counts", "flow_losses", "losses"):
        columns = expected[name].column_names
        assert rows(tables[name], *columns) == rows(expected[name], *columns)


@pytest.mark.parametrize(
    ("decode_s", "analyze_s", "backlog", "lacking"),
    [
        (1, 0, "1MB", {"flow_counts", "losses"}),
        (0, 0.02, "1MB", {"flow_counts"}),
        (0, 0.004, "4KB", {"flow_counts"}),
    ],
)
def test_what_is_shed_is_a_gap_with_its_packets(decode_s, analyze_s, backlog, lacking, monkeypatch):
    decoder = Delayed(lambda _: decode_s, analyze_s, patience="100ms", backlog=backlog)
    tables = run_with(decoder, monkeypatch)
    gaps = tables["gaps"].to_pylist()
    assert {gap["table_name"] for gap in gaps if gap["reason"] == "behind"} >= lacking
    assert decoder.counts["decodes_shed"] > 0
    assert decoder.backlog_bytes == 0
    assert decoder.peak_bytes <= DecodingSettings(backlog=backlog).backlog

    def missing(table, place=None):
        own = (g for g in gaps if g["table_name"] == table and place in (None, g["place"]))
        return sum(gap["packets"] for gap in own)

    counts = tables["flow_counts"].to_pylist()
    counted = sum(row["packets"] for row in counts if row["switch"] == "leaf1" and row["exact"])
    sent = sum(tables["flows"]["sent_packets"].to_pylist())
    assert counted + missing("flow_counts", "leaf1") == sent
    assert len(tables["losses"]) + missing("losses") == len(tables["true_losses"])


def test_the_loop_runs_while_a_job_does_and_the_backlog_has_a_limit():
    async def run():
        decoder, release = RealTimeDecoder(DecodingSettings(backlog="100B")), threading.Event()
        with decoder.holding(60):
            job = asyncio.create_task(decoder.decode(partial(release.wait, 60)))
            await asyncio.sleep(0.01)
            with pytest.raises(FallenBehindError), decoder.holding(41):
                pass
            with decoder.holding(40):
                release.set()
            assert await job
        assert decoder.counts == {"decodes_shed": 1, "decoded_locally": 1}

    asyncio.run(run())


def test_a_job_is_done_here_when_no_scheduler_answers():
    pytest.importorskip("distributed", reason="needs the extra `cluster`")

    async def run():
        settings, release = DecodingSettings(threads=1, patience="600s"), threading.Event()
        decoder = RealTimeDecoder(settings, DecodingCluster("never attended").run)
        jobs = asyncio.gather(*map(decoder.decode, (partial(release.wait, 60), partial(abs, -2))))
        await until(lambda: decoder.counts["cluster_failures"])
        release.set()
        assert await jobs == [True, 2]

    asyncio.run(run())


def test_a_thread_that_falls_idle_does_not_wait_for_a_slow_cluster():
    async def run():
        release = threading.Event()

        async def stuck_cluster(_):
            release.set()
            await asyncio.Event().wait()

        decoder = RealTimeDecoder(DecodingSettings(threads=1, patience="600s"), stuck_cluster)
        jobs = map(decoder.decode, (partial(release.wait, 60), partial(abs, -2)))
        assert await asyncio.gather(*jobs) == [True, 2]
        assert decoder.counts == {"decoded_locally": 2}

    asyncio.run(run())


@pytest.fixture
def dask(tmp_path):
    """A scheduler on loopback with one worker: its address, and its process."""
    with dask_cluster(tmp_path, "worker") as (client, processes):
        address = client.scheduler.address
        client.close()  # or it would wait for the scheduler that the test kills
        yield address, processes["scheduler"]


def test_a_busy_machine_sends_jobs_to_dask_for_the_same_results(dask):
    address, scheduler = dask
    random = np.random.default_rng(1)
    flows = trial_flows(2000, "random", random)
    trial = fat_tree_trial(4, 1000, 128, 0.01, random)
    jobs = [
        partial(decode_flowset, encode_flowset(flows, 1024, 7).table, 7),
        partial(decode_network, trial.flowsets, trial.neighbours),
    ]

    async def run():
        settings = DecodingSettings(scheduler=address, threads=1, patience="600s")
        release = threading.Event()
        async with open_decoder(settings) as decoder:
            cluster = decoder._cluster.__self__
            await until(lambda: cluster.workers)
            try:
                busy = asyncio.create_task(decoder.decode(release.wait))
                results = await asyncio.gather(*map(decoder.decode, jobs))
                assert decoder.counts == {"decoded_by_cluster": 2}
                scheduler.kill()
                with pytest.raises(ClusterError):
                    await cluster.run(jobs[0])
            finally:
                release.set()
            await busy
        return results

    single, network = asyncio.run(run())
    assert single.exact
    assert sorted(single.flows.tolist()) == sorted(flows.tolist())
    for name, local in jobs[1]().items():
        assert network[name].exact == local.exact
        assert np.array_equal(network[name].flows, local.flows)
