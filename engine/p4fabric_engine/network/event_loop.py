"""Runs every node through one window of time after another.

A window is as long as the least delay between nodes, so nothing that a node does within it can
matter to another before it ends (Chandy and Misra's lookahead). Each node therefore runs alone
and stays in the cache, and the result does not depend on where windows fall.
"""

from p4fabric_engine.native.kernels import EntryPoint, kernel
from p4fabric_engine.native.machine import call
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.network.agenda import NEVER_PS
from p4fabric_engine.network.world import World

# A fraction of a second's work, after which Python gets to see Ctrl-C.
HOPS_PER_CALL = 1_000_000
WINDOWS_PER_CALL = 50_000


class Node(Record):
    """A switch or a host, called by address so that each kind is compiled and cached apart."""

    run: int  # run(world, state, until_ps)
    state: int


class Nodes(Record):
    count: int
    nodes: Array[Node]
    first_ps: Array[int]  # each node's first event
    lookahead_ps: int


@kernel
def first_event_ps(nodes: Nodes) -> int:
    first_ps = NEVER_PS
    for index in range(nodes.count):
        first_ps = min(first_ps, nodes.first_ps[index])
    return first_ps


@kernel
def run_window(world: World, nodes: Nodes, end_ps: int) -> None:
    for index in range(nodes.count):
        if nodes.first_ps[index] < end_ps:
            node = nodes.nodes[index]
            call(node.run, world, node.state, end_ps)


@EntryPoint
def run_until(world: World, nodes: Nodes) -> int:
    """Handle the events before `world.stop_ps`, or some of them. Returns the time reached."""
    enough_hops = world.switch_hops + HOPS_PER_CALL
    end_ps = 0
    for _ in range(WINDOWS_PER_CALL):
        start_ps = first_event_ps(nodes)
        if start_ps >= world.stop_ps:
            return world.stop_ps
        end_ps = min(start_ps + nodes.lookahead_ps, world.stop_ps)
        run_window(world, nodes, end_ps)
        if world.switch_hops >= enough_hops:
            break
    return end_ps
