"""Checks the cabling against the topology, by a marked heartbeat out of every port.

Hosts do not answer, so this finds a switch on a host's port, but not one host in another's place.
"""

import asyncio
from collections.abc import Iterator, Mapping

from p4fabric.app import App, Fabric
from p4fabric.commands import Op, Target, decode_reply, encode_command
from p4fabric.entries import entry
from p4fabric.inbox import PacketQueue
from p4fabric.p4runtime import PacketIn
from p4fabric.switch import Switch
from p4fabric.topology import Topology

End = tuple[str, int]  # a switch, and one of its ports

_MARK = 0xD15C  # the high half of a probe's token; the low half numbers its switch
_ROUNDS = 4
_ROUND_LATENCIES = 50
_LOOK_LATENCIES = 5


def _is_probe(packet: PacketIn) -> bool:
    reply = decode_reply(packet.frame)
    return reply is not None and reply.token >> 16 == _MARK


def cabling_faults(topology: Topology, seen: Mapping[End, End]) -> Iterator[tuple[str, str]]:
    """The place and the words for each port that does not lead where it should."""
    for name in topology.switches:
        for port in topology.ports[name].values():
            to_host = port.peer in topology.host_by_name
            found = seen.get((name, port.number))
            if found != (None if to_host else (port.peer, port.peer_number)):
                wanted = port.peer if to_host else f"port {port.peer_number} of {port.peer}"
                actual = f"port {found[1]} of {found[0]}" if found else "no switch that answers"
                detail = f"port {port.number} of {name} should lead to {wanted}"
                yield f"{name}->{port.peer}", f"{detail}, and leads to {actual}"


class Discovery(App):
    """After `install`, `seen` says where each port that reached a switch leads."""

    def __init__(self) -> None:
        self.seen: dict[End, End] = {}

    async def install(self, fabric: Fabric) -> None:
        topology, switches = fabric.topology, fabric.switches
        heard = {name: switch.subscribe_packets(_is_probe) for name, switch in switches.items()}
        listen = entry("liveness.probes", {"mark": _MARK}, "show_controller")
        await fabric.on_each_switch(lambda switch: switch.install("discovery", [listen]))
        latency_ns = max(switch.capabilities.control_latency_ns for switch in switches.values())
        delay_ns = max(link.delay_ns for link in topology.links)
        for _ in range(_ROUNDS):
            for number, name in enumerate(topology.switches):
                await self._probe(switches[name], number, topology)
            await asyncio.sleep(delay_ns / 1e9)
            if await self._all_is_seen(heard, topology, latency_ns):
                break
        await fabric.on_each_switch(lambda switch: switch.install("discovery", []))
        for place, detail in cabling_faults(topology, self.seen):
            fabric.recorder.add("findings", time_ns=0, kind="cabling", place=place, detail=detail)

    async def _all_is_seen(
        self, heard: Mapping[str, PacketQueue], topology: Topology, latency_ns: int
    ) -> bool:
        """Listens for a round, or until every link between switches is where it should be."""
        for _ in range(_ROUND_LATENCIES // _LOOK_LATENCIES):
            await asyncio.sleep(_LOOK_LATENCIES * latency_ns / 1e9)
            for name, queue in heard.items():
                self._take_sightings(name, queue, topology)
            if not any(cabling_faults(topology, self.seen)):
                return True
        return False

    async def _probe(self, switch: Switch, number: int, topology: Topology) -> None:
        for port in topology.ports[switch.name]:
            if (switch.name, port) not in self.seen:
                probe = encode_command(Op.TICK, Target.NONE, port, _MARK << 16 | number)
                await switch.send_packet(probe)

    def _take_sightings(self, name: str, queue: PacketQueue, topology: Topology) -> None:
        while not queue.empty():
            probe = decode_reply(queue.get_nowait().frame)
            if probe and (sender := probe.token & 0xFFFF) < len(topology.switches):
                # The switch that heard it wrote its own port in place of the time.
                self.seen[topology.switches[sender], probe.asked_index] = name, probe.coarse_time
