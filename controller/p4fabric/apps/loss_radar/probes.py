"""Packets that try a link or a switch, and come back to the controller instead of to a host."""

import asyncio
import itertools
from collections.abc import Sequence
from contextlib import suppress

from p4fabric.app import Fabric
from p4fabric.entries import entry
from p4fabric.inbox import PacketQueue
from p4fabric.loss.incidents import Flow
from p4fabric.p4runtime import PacketIn
from p4fabric.probing.frames import PROBE_BYTES, PROBE_MAC, TIMEOUT_LATENCIES, probe_frame
from p4fabric.switch import Switch
from p4fabric.topology import CPU_PORT, Port

_SIGNATURE = b"p4fabric probe"
_ROUND_BYTES = 8
_MOST_AT_ONCE = 32
_BUFFER_SHARE = 0.25  # so that no probe meets a full queue


def _is_probe(packet: PacketIn) -> bool:
    return packet.frame.endswith(_SIGNATURE)


class Prober:
    """It tries one place at a time, and gives up at the first probe that is lost."""

    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._turn = asyncio.Lock()
        self._rounds = itertools.count()
        self._returns: dict[str, PacketQueue] = {}

    async def switch_forwards(self, name: str, flow: Flow) -> bool:
        return await self._all_return([(name, CPU_PORT, CPU_PORT)], flow, _MOST_AT_ONCE, 0)

    async def link_carries(self, link: Port, flow: Flow, probes: int) -> bool:
        way = [(link.node, CPU_PORT, link.number), (link.peer, link.peer_number, CPU_PORT)]
        window_ns = link.delay_ns + _MOST_AT_ONCE * PROBE_BYTES * 8 * 10**9 // link.rate_bps
        return await self._all_return(way, flow, probes, window_ns)

    async def _all_return(
        self, way: Sequence[tuple[str, int, int]], flow: Flow, probes: int, window_ns: int
    ) -> bool:
        """`way` has each switch, with the ports by which probes enter and leave it."""
        switches = [self._fabric.switches[name] for name, _, _ in way]
        target = switches[0].capabilities
        wait_ns = 2 * window_ns + TIMEOUT_LATENCIES * target.control_latency_ns
        room = int(_BUFFER_SHARE * target.buffer_bytes / PROBE_BYTES)
        window = min(max(room, 1), _MOST_AT_ONCE)
        async with self._turn:
            for switch, (_, entering, leaving) in zip(switches, way, strict=True):
                match = {"port": entering, "mac": PROBE_MAC}
                await switch.install("probes", [entry("probes.ways", match, "steer", port=leaving)])
            while probes > 0 and not self._fabric.stopping.is_set():
                if not await self._window_returns(switches, flow, window, wait_ns):
                    break
                probes -= window
            for switch in switches:
                await switch.install("probes", [])
            return probes <= 0

    async def _window_returns(
        self, switches: Sequence[Switch], flow: Flow, window: int, wait_ns: int
    ) -> bool:
        first, last = switches[0], switches[-1]
        if last.name not in self._returns:
            self._returns[last.name] = last.subscribe_packets(_is_probe)
        trailer = next(self._rounds).to_bytes(_ROUND_BYTES) + _SIGNATURE
        frame, returned = probe_frame(flow, trailer), 0
        for _ in range(window):
            await first.send_packet(frame)
        with suppress(TimeoutError):
            async with asyncio.timeout(wait_ns / 1e9):
                while returned < window:
                    returned += (await self._returns[last.name].get()).frame.endswith(trailer)
        return returned == window
