"""Divides a topology's nodes among threads, so that most packets stay with one."""

from collections import Counter

from p4fabric.topology import Topology


def divide(topology: Topology, threads: int) -> list[list[str]]:
    """Switches with hosts go in runs, and take their hosts. Others join most of their neighbours.

    There may be fewer shards than threads.
    """
    shard_of: dict[str, int] = {}
    for index, host in enumerate(topology.hosts):
        switch = topology.uplink(host.name).peer
        shard_of[host.name] = shard_of.setdefault(switch, index * threads // len(topology.hosts))
    while len(shard_of) < len(topology.ports):
        tier: dict[str, int] = {}
        sizes: Counter[int] = Counter()
        for switch in topology.switches:
            peers = (port.peer for port in topology.ports[switch].values())
            votes = Counter(shard_of[peer] for peer in peers if peer in shard_of)
            if votes and switch not in shard_of:
                # One that serves all shards alike, as a core does, goes where there are fewest.
                near = [shard for shard in votes if 2 * votes[shard] > max(votes.values())]
                tier[switch] = min(near, key=lambda shard: (sizes[shard], shard))
                sizes[tier[switch]] += 1
        shard_of |= tier
    numbers = sorted(set(shard_of.values()))
    return [[node for node in topology.ports if shard_of[node] == number] for number in numbers]
