"""Which of a host's flows sends next: the one that has been ready for longest."""

from p4fabric_engine.hosts.records import Flow, Nic
from p4fabric_engine.native.kernels import kernel


@kernel
def _seat(nic: Nic, place: int, flow: Flow, time_ps: int) -> None:
    nic.turns[place].time_ps = time_ps
    nic.turns[place].flow = flow
    flow.turn = place


@kernel
def set_turn(nic: Nic, flow: Flow, time_ps: int) -> None:
    turns, place = nic.turns, flow.turn
    while place > 0 and turns[(place - 1) >> 1].time_ps > time_ps:
        parent = (place - 1) >> 1
        _seat(nic, place, turns[parent].flow, turns[parent].time_ps)
        place = parent
    while 2 * place + 1 < nic.turn_count:
        child = 2 * place + 1
        if child + 1 < nic.turn_count and turns[child + 1].time_ps < turns[child].time_ps:
            child += 1
        if turns[child].time_ps > time_ps:
            break
        _seat(nic, place, turns[child].flow, turns[child].time_ps)
        place = child
    _seat(nic, place, flow, time_ps)


@kernel
def add_turn(nic: Nic, flow: Flow, time_ps: int) -> None:
    flow.turn = nic.turn_count
    nic.turn_count += 1
    set_turn(nic, flow, time_ps)


@kernel
def remove_turn(nic: Nic, flow: Flow) -> None:
    nic.turn_count -= 1
    last = nic.turns[nic.turn_count]
    if last.flow.address != flow.address:
        last.flow.turn = flow.turn
        set_turn(nic, last.flow, last.time_ps)
