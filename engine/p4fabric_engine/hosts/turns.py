"""Which of a lane's flows sends next: the one that has been ready for longest."""

from p4fabric_engine.hosts.records import Flow, Lane
from p4fabric_engine.native.kernels import kernel


@kernel
def _seat(lane: Lane, place: int, flow: Flow, time_ps: int) -> None:
    lane.turns[place].time_ps = time_ps
    lane.turns[place].flow = flow
    flow.turn = place


@kernel
def set_turn(lane: Lane, flow: Flow, time_ps: int) -> None:
    turns, place = lane.turns, flow.turn
    while place > 0 and turns[(place - 1) >> 1].time_ps > time_ps:
        parent = (place - 1) >> 1
        _seat(lane, place, turns[parent].flow, turns[parent].time_ps)
        place = parent
    while 2 * place + 1 < lane.turn_count:
        child = 2 * place + 1
        if child + 1 < lane.turn_count and turns[child + 1].time_ps < turns[child].time_ps:
            child += 1
        if turns[child].time_ps > time_ps:
            break
        _seat(lane, place, turns[child].flow, turns[child].time_ps)
        place = child
    _seat(lane, place, flow, time_ps)


@kernel
def add_turn(lane: Lane, flow: Flow, time_ps: int) -> None:
    flow.turn = lane.turn_count
    lane.turn_count += 1
    set_turn(lane, flow, time_ps)


@kernel
def remove_turn(lane: Lane, flow: Flow) -> None:
    lane.turn_count -= 1
    last = lane.turns[lane.turn_count]
    if last.flow.address != flow.address:
        last.flow.turn = flow.turn
        set_turn(lane, last.flow, last.time_ps)
