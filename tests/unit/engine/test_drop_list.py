"""The list of dropped packets, against the pseudocode of FastLane's Algorithm 1."""

import random

from p4fabric_engine.hosts import drop_list
from p4fabric_engine.hosts.drop_list import DropList, Dropped
from p4fabric_engine.native.kernels import EntryPoint
from p4fabric_engine.native.pool import Pool, new_pool

NOTICE, ACK, SEND = range(3)


@EntryPoint
def step(pool: Pool, drops: DropList, event: int, packet: int) -> int:
    if event == NOTICE:
        drop_list.note_drop(pool, drops, packet)
    elif event == ACK:
        drop_list.forget_below(pool, drops, packet)
    elif drops.first_unsent and drop_list.may_repeat(drops):
        return drop_list.take_unsent(drops)
    return -1


def repeats_by_the_paper(retx, sent, alpha):
    repeats = []
    for packet in sorted(retx):
        if packet not in sent and (len(sent) < alpha / max(retx.values()) or packet == min(retx)):
            sent.add(packet)
            repeats.append(packet)
    return repeats


def test_any_notices_and_acks_give_the_papers_repeats():
    draw, pool, drops = random.Random(1), new_pool(Dropped.size()), DropList.allocate(allowance=6)
    retx, sent, acked, total = {}, set(), 0, 0
    for _ in range(3000):
        if draw.random() < 0.8:
            packet = acked + draw.randrange(20)
            retx[packet] = retx.get(packet, 0) + 1
            sent.discard(packet)
            step(pool, drops, NOTICE, packet)
        else:
            acked += draw.randrange(22)
            retx = {packet: count for packet, count in retx.items() if packet >= acked}
            sent &= retx.keys()
            step(pool, drops, ACK, acked)
        repeats = list(iter(lambda: step(pool, drops, SEND, 0), -1))
        assert repeats == repeats_by_the_paper(retx, sent, 6)
        assert pool.in_use == len(retx)
        total += len(repeats)
    assert total > 1000
