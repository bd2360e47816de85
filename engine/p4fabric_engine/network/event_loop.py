"""Runs every node through one window of time after another.

Nothing that a node does can matter to another sooner than the least delay between nodes (Chandy and
Misra's lookahead). So each node runs alone for that long and stays in the cache, and the result
does not depend on where windows fall.

If every link joins two sides, as in any Clos network, the sides leapfrog: the one that is behind
runs until it is one delay ahead, which makes windows twice as long.
"""

from p4fabric_engine.native.kernels import EntryPoint, kernel
from p4fabric_engine.native.machine import call
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.network.agenda import NEVER_PS
from p4fabric_engine.network.world import World

# A fraction of a second's work, after which Python gets to see Ctrl-C.
_HOPS_PER_CALL = 1_000_000
_WINDOWS_PER_CALL = 50_000


class Node(Record):
    """A switch or a host, called by address so that each kind is compiled and cached apart."""

    run: int  # run(world, state, until_ps)
    state: int


class Nodes(Record):
    count: int
    left_count: int  # those of the left side come first; the right one may be empty
    nodes: Array[Node]
    first_ps: Array[int]  # each node's first event
    lookahead_ps: int  # how soon a node can matter to the other side
    window_ps: int  # and to its own side, or to the controller


@kernel
def _earliest_ps(nodes: Nodes, start: int, end: int) -> int:
    first_ps = NEVER_PS
    for index in range(start, end):
        first_ps = min(first_ps, nodes.first_ps[index])
    return first_ps


@kernel
def first_event_ps(nodes: Nodes) -> int:
    return _earliest_ps(nodes, 0, nodes.count)


@kernel
def first_events_ps(nodes: Nodes) -> tuple[int, int]:
    """Of the left side, and of the right."""
    left_ps = _earliest_ps(nodes, 0, nodes.left_count)
    return left_ps, _earliest_ps(nodes, nodes.left_count, nodes.count)


@kernel
def run_window(world: World, nodes: Nodes, left_ps: int, right_ps: int, stop_ps: int) -> int:
    """Run the side whose first event is the earlier. Returns the window's end."""
    behind_ps, ahead_ps = min(left_ps, right_ps), max(left_ps, right_ps)
    end_ps = min(behind_ps + nodes.window_ps, ahead_ps + nodes.lookahead_ps, stop_ps)
    start, end = (0, nodes.left_count) if left_ps <= right_ps else (nodes.left_count, nodes.count)
    for index in range(start, end):
        if nodes.first_ps[index] < end_ps:
            node = nodes.nodes[index]
            call(node.run, world, node.state, end_ps)
    return end_ps


@kernel
def is_enough(hops: int, windows: int) -> bool:
    return hops >= _HOPS_PER_CALL or windows >= _WINDOWS_PER_CALL


@EntryPoint
def run_until(world: World, nodes: Nodes) -> int:
    """Handle the events before `world.stop_ps`, or some of them. Returns the time reached."""
    hops_before, windows, reached_ps = world.switch_hops, 0, 0
    while True:
        left_ps, right_ps = first_events_ps(nodes)
        if min(left_ps, right_ps) >= world.stop_ps:
            return world.stop_ps
        reached_ps = max(reached_ps, run_window(world, nodes, left_ps, right_ps, world.stop_ps))
        windows += 1
        if is_enough(world.switch_hops - hops_before, windows):  # the other side still catches up
            world.stop_ps = min(world.stop_ps, reached_ps)
