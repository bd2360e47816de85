"""Whom a new controller waits for, in virtual time."""

import asyncio

import pytest

from p4fabric.app import all_but_stragglers
from p4fabric_engine.network.virtual_time import VirtualTimeLoop
from support.bench import Bench

HUNG = 10**6


@pytest.mark.parametrize(
    ("answers_s", "heard", "waited_s"),
    [
        ([0.01, 0.01, HUNG], 2, 0.22),
        ([1.01, 1.51, 1.61], 3, 1.61),  # all are slow, as on a busy machine
        ([0.01, HUNG, HUNG], 1, 2.02),
    ],
)
def test_a_few_are_soon_left_behind_but_most_are_waited_for(answers_s, heard, waited_s):
    answers, network = [], Bench().network

    async def answer(after_s):
        answers.append(await asyncio.sleep(after_s))

    with asyncio.Runner(loop_factory=lambda: VirtualTimeLoop(network)) as runner:
        runner.run(all_but_stragglers(map(answer, answers_s)))
        assert runner.get_loop().time() == pytest.approx(waited_s, abs=0.021)
    assert len(answers) == heard
