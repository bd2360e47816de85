"""Runs every node through one window of time after another.

A window is as long as the least delay between nodes, so nothing that a node does within it can
matter to another before it ends (Chandy and Misra's lookahead). Each node therefore runs alone
and stays in the cache, and the result does not depend on where windows fall.
"""

from p4fabric_engine.hosts.nic import run_host
from p4fabric_engine.hosts.records import Nic
from p4fabric_engine.native.kernels import EntryPoint, kernel
from p4fabric_engine.native.layout import Ref
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.network.agenda import NEVER_PS
from p4fabric_engine.network.world import World
from p4fabric_engine.switch.datapath import run_switch
from p4fabric_engine.switch.records import Datapath

# A fraction of a second's work, after which Python gets to see Ctrl-C.
_HOPS_PER_CALL = 1_000_000
_WINDOWS_PER_CALL = 50_000


class Nodes(Record):
    switch_count: int
    switches: Array[Ref[Datapath]]
    host_count: int
    hosts: Array[Ref[Nic]]
    first_ps: Array[int]  # each node's first event: switches, then hosts
    lookahead_ps: int


@kernel
def first_event_ps(nodes: Nodes) -> int:
    first_ps = NEVER_PS
    for index in range(nodes.switch_count + nodes.host_count):
        first_ps = min(first_ps, nodes.first_ps[index])
    return first_ps


@EntryPoint
def run_until(world: World, nodes: Nodes) -> int:
    """Handle the events before `world.stop_ps`, or some of them. Returns the time reached."""
    enough_hops = world.switch_hops + _HOPS_PER_CALL
    end_ps = 0
    for _ in range(_WINDOWS_PER_CALL):
        start_ps = first_event_ps(nodes)
        if start_ps >= world.stop_ps:
            return world.stop_ps
        end_ps = min(start_ps + nodes.lookahead_ps, world.stop_ps)
        for index in range(nodes.switch_count):
            if nodes.first_ps[index] < end_ps:
                run_switch(world, nodes.switches[index], end_ps)
        for index in range(nodes.host_count):
            if nodes.first_ps[nodes.switch_count + index] < end_ps:
                run_host(world, nodes.hosts[index], end_ps)
        if world.switch_hops >= enough_hops:
            break
    return end_ps
