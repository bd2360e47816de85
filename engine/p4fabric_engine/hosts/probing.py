"""Gives hosts their probes, and tells what became of them."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from p4fabric_engine.hosts.host import Host
from p4fabric_engine.hosts.nic import set_timer
from p4fabric_engine.hosts.probes import Arrival, Prober, Series, plan_probe
from p4fabric_engine.hosts.records import Nic
from p4fabric_engine.native.kernels import EntryPoint
from p4fabric_engine.native.layout import U8
from p4fabric_engine.native.log import drain, new_log
from p4fabric_engine.native.random import derive_seed
from p4fabric_engine.native.records import Array
from p4fabric_engine.network.agenda import NEVER_PS


@dataclass
class _Campaign:
    """`order` sorts its probes by sender, which is how they are numbered."""

    first_number: int
    order: NDArray[np.int64]
    series: list[tuple[Prober, int]] = field(default_factory=list)
    arrivals: list[NDArray[np.void]] = field(default_factory=list)


class ProbingHosts:
    """Until a campaign is added, it leaves the hosts as they are."""

    def __init__(self, hosts: Sequence[Host], seed: int) -> None:
        self._hosts, self._seed = hosts, seed
        self._campaigns: list[_Campaign] = []
        self._probers: list[Prober] = []

    def add(
        self,
        senders: NDArray[np.int64],
        datagrams: NDArray[np.uint8],
        start_ps: int,
        round_ps: float,
        now_ps: int,
    ) -> int:
        """Returns the campaign's number. Each host begins at a random point of its first gap."""
        if not self._probers:
            self._equip()
        order = np.argsort(senders, kind="stable")
        first_number = sum(len(each.order) for each in self._campaigns)
        campaign, sorted_bytes = _Campaign(first_number, order), Array.allocate(U8, datagrams.size)
        sorted_bytes.values[:] = datagrams[order].ravel()
        bounds = np.searchsorted(senders[order], np.arange(len(self._hosts) + 1)).tolist()
        for host, prober, first, end in zip(
            self._hosts, self._probers, bounds, bounds[1:], strict=False
        ):
            if first == end:
                continue
            campaign.series.append((prober, prober.series_count))
            series = self._new_series(prober)
            series.datagrams = sorted_bytes.tail(first * datagrams.shape[1])
            series.datagram_bytes, series.count = datagrams.shape[1], end - first
            series.first_number, series.gap_ps = first_number + first, round_ps / (end - first)
            phase = derive_seed(self._seed, f"probes {first_number} of {host.ip}") / 2**64 + 0.5
            series.start_ps = start_ps + int(phase * series.gap_ps)
            _wake(host.nic, now_ps)
        self._campaigns.append(campaign)
        return len(self._campaigns) - 1

    def sent(self, number: int) -> NDArray[np.int64]:
        """How often each probe of a campaign has left."""
        campaign = self._campaigns[number]
        series = [prober.series[index] for prober, index in campaign.series]
        sent = np.empty(len(campaign.order), np.int64)
        sent[campaign.order] = np.concatenate(
            [-((np.arange(each.count) - each.sent) // each.count) for each in series]
        )
        return sent

    def take_arrivals(self, number: int) -> tuple[NDArray[np.int64], NDArray[np.void]]:
        """Which of a campaign's probes have come since the last call, and an `Arrival` of each."""
        content = b"".join(drain(prober.arrivals) for prober in self._probers)
        new = np.frombuffer(content, Arrival.layout().dtype)
        for each in self._campaigns:
            places = new["number"].astype(np.int64) - each.first_number
            each.arrivals.append(new[(places >= 0) & (places < len(each.order))])
        campaign = self._campaigns[number]
        arrivals, campaign.arrivals = np.concatenate(campaign.arrivals), []
        return campaign.order[arrivals["number"] - campaign.first_number], arrivals

    def _equip(self) -> None:
        for host in self._hosts:
            host.nic.prober = prober = Prober.allocate(next_ps=NEVER_PS, arrivals=new_log())
            self._probers.append(prober)

    def _new_series(self, prober: Prober) -> Series:
        longer: Array[Series] = Array.allocate(Series, prober.series_count + 1)
        ctypes.memmove(longer.address, prober.series.address, prober.series_count * Series.size())
        for index in range(prober.series_count):  # so that the copy holds them
            longer[index].datagrams = prober.series[index].datagrams
        prober.series = longer
        prober.series_count += 1
        return longer[prober.series_count - 1]


@EntryPoint
def _wake(nic: Nic, now_ps: int) -> None:
    plan_probe(nic.prober)
    set_timer(nic, now_ps)
