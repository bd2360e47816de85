import asyncio

import pytest

from p4fabric.channels.turns import Turns


@pytest.mark.parametrize(("longest_s", "job_s", "most"), [(300, 0, 2), (0, 300, 5)])
def test_jobs_take_turns_but_wait_for_none_that_hangs(longest_s, job_s, most):
    async def scenario():
        turns, running, seen = Turns(2, longest_s), set(), asyncio.Queue()

        async def job(number):
            async with turns.turn():
                running.add(number)
                seen.put_nowait(len(running))
                await asyncio.sleep(job_s)
                running.remove(number)

        jobs = [asyncio.create_task(job(number)) for number in range(5)]
        return max([await seen.get() for _ in jobs])

    assert asyncio.run(scenario()) == most
