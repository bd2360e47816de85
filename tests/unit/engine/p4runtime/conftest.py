import asyncio

import pytest

from p4fabric_engine.network.virtual_time import VirtualTimeLoop
from support.p4runtime import Client


@pytest.fixture
def client():
    """The primary of a switch that has just been given the program."""
    return Client.of_new_switch()


@pytest.fixture
def in_virtual_time(client):
    """Runs a coroutine function on the clock of `client`'s switch."""
    with asyncio.Runner(loop_factory=lambda: VirtualTimeLoop(client.bench.network)) as runner:
        yield lambda function: runner.run(function())
