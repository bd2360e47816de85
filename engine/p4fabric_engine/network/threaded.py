"""A network in virtual time whose nodes are divided among threads. Its results are the same."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from p4fabric_engine.hosts.host import Host
from p4fabric_engine.native.layout import Ref
from p4fabric_engine.native.records import Array
from p4fabric_engine.network.agenda import NEVER_PS, new_agenda
from p4fabric_engine.network.link import Port
from p4fabric_engine.network.network import Network, new_world
from p4fabric_engine.network.roster import Member, Roster, agenda_of
from p4fabric_engine.network.shards import Crew, Inlet, Shard, run_shards
from p4fabric_engine.network.world import World
from p4fabric_engine.switch.switch import Switch

# Less work than this between two turns of Python is not worth waking a thread for.
_LEAST_SHARED_HOPS = 1000


class ThreadedNetwork(Network):
    """Connect every link, then `divide`, and only then give hosts their traffic."""

    def divide(self, shards: Sequence[Sequence[Member]]) -> None:
        self.worlds += [new_world(self.world.output_latency_ps) for _ in shards[1:]]
        self._shard_at = {
            agenda_of(node).address: number for number, nodes in enumerate(shards) for node in nodes
        }
        self._rosters = [Roster(nodes, self._nodes.lookahead_ps) for nodes in shards]
        self._take_sides()
        sending_to: list[list[Port]] = [[] for _ in shards]
        for port in self.ports:
            near, far = (self._shard_at[end.agenda.address] for end in (port, port.peer))
            if near != far:
                sending_to[far].append(port)
        self._shards = list(map(self._new_shard, self.worlds, self._rosters, sending_to))
        addresses = Array.allocate(Ref[Shard], len(shards))
        addresses.values[:] = [shard.address for shard in self._shards]
        self._crew = Crew.allocate(count=len(shards), shards=addresses)
        self._threads = ThreadPoolExecutor(len(shards), "shard")
        self._last_hops = 0

    def shard_of(self, node: Switch | Host) -> int:
        return self._shard_at[agenda_of(node).address]

    def _new_shard(self, world: World, roster: Roster, senders: Sequence[Port]) -> Shard:
        inlets, arrivals_ps = Array.allocate(Inlet, len(senders)), Array.allocate(int, len(senders))
        arrivals_ps.values[:] = NEVER_PS
        for index, sender in enumerate(senders):
            inlet = inlets[index]
            new_agenda(inlet.agenda, 1)
            inlet.agenda.published_ps = arrivals_ps.tail(index)
            inlet.stand_in.agenda, inlet.stand_in.id = inlet.agenda, sender.peer.id
            inlet.port, sender.peer = sender.peer, inlet.stand_in
        return Shard.allocate(
            world=world,
            nodes=roster.record,
            inlet_count=len(senders),
            inlets=inlets,
            arrivals_ps=arrivals_ps,
        )

    def _run(self) -> int:
        hops = self.switch_hops
        is_shared = self._last_hops >= _LEAST_SHARED_HOPS and not self._crew.is_abandoned
        threads = len(self._shards) if is_shared else 1
        for shard in self._shards:
            shard.meetings = 0
        try:
            others = [
                self._threads.submit(run_shards, self._crew, thread, threads, hops)
                for thread in range(1, threads)
            ]
            reached_ps = run_shards(self._crew, 0, threads, hops)
        except BaseException:
            self._crew.is_abandoned = True
            self._threads.shutdown()
            raise
        for other in others:
            other.result()
        self._last_hops = self.switch_hops - hops
        return reached_ps
