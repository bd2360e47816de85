"""Tells a broken way from a congested one.

Probes have a stalled flow's headers, so they meet the same hashes, rules and faults. But they wait
in the most urgent queue, which has room when the flow's is full.
"""

import asyncio
import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress

from p4fabric.app import Fabric
from p4fabric.connection import SwitchUnreachableError
from p4fabric.entries import Entry, entry
from p4fabric.paths import hop_counts, switch_graph
from p4fabric.probing.frames import PROBE_BYTES, ROUTED_PROBE_MAC, TIMEOUT_LATENCIES, probe_frame
from p4fabric.topology import CPU_PORT, Port, Topology

_PROBES = 4  # all must arrive; many more would not fit in a small buffer
_SIGNATURE = b"p4fabric routed probe"
_ROUND_BYTES = 8


def probe_entries(topology: Topology, switch: str) -> Iterator[Entry]:
    """None is for a host's port, so no host can pass its packets off as probes."""
    yield entry("probes.ways", {"port": CPU_PORT, "mac": ROUTED_PROBE_MAC}, "launch")
    for number, port in topology.ports[switch].items():
        if port.peer not in topology.host_by_name:
            yield entry("probes.ways", {"port": number, "mac": ROUTED_PROBE_MAC}, "follow")


class RouteProber:
    """`listen` must be running for each last switch."""

    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._rounds = itertools.count()
        self._arrivals: dict[tuple[str, bytes], asyncio.Semaphore] = {}
        topology = fabric.topology
        hops = 2 * max(hop_counts(switch_graph(topology), topology.switches[0]).values())
        probes_bits = 8 * _PROBES * PROBE_BYTES
        hop_ns = max(n.delay_ns + probes_bits * 10**9 // n.rate_bps for n in topology.links)
        self._flight_ns = 2 * hops * hop_ns

    async def listen(self, name: str) -> None:
        switch = self._fabric.switches[name]
        returns = switch.subscribe_packets(lambda p: p.frame.endswith(_SIGNATURE))
        while True:
            trailer = (await returns.get()).frame[-_ROUND_BYTES - len(_SIGNATURE) :]
            if arrivals := self._arrivals.get((name, trailer)):
                arrivals.release()

    async def gets_through(self, first_hop: Port, last_switch: str, flow: Sequence[int]) -> bool:
        switch = self._fabric.switches[first_hop.node]
        wait_ns = self._flight_ns + TIMEOUT_LATENCIES * switch.capabilities.control_latency_ns
        trailer = next(self._rounds).to_bytes(_ROUND_BYTES) + _SIGNATURE
        frame = probe_frame(flow, trailer, ROUTED_PROBE_MAC, first_hop.number)
        arrivals = self._arrivals[last_switch, trailer] = asyncio.Semaphore(0)
        missing = _PROBES
        with suppress(TimeoutError, SwitchUnreachableError):
            for _ in range(_PROBES):
                await switch.send_packet(frame)
            async with asyncio.timeout(wait_ns / 1e9):
                while missing:
                    missing -= await arrivals.acquire()
        del self._arrivals[last_switch, trailer]
        return not missing
