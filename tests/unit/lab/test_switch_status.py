"""What a daemon says of a switch whose calls fail."""

import asyncio
from types import SimpleNamespace

import pytest

from p4fabric import failure
from p4fabric.pipeline import fabric_pipeline
from p4fabric.switch import Switch
from p4fabric_lab.serve.reporting import switch_status
from unit.controller.fakes import FakeSwitch


@pytest.mark.parametrize(
    ("blip_s", "was_programmed", "state", "is_well"),
    [
        (300, True, "retrying", True),
        (300, False, "programming", False),
        (0, True, "unreachable", False),
    ],
)
def test_a_switch_is_unreachable_only_once_its_failure_has_lasted(
    monkeypatch, blip_s, was_programmed, state, is_well
):
    monkeypatch.setattr(failure, "BLIP_S", blip_s)
    channel = SimpleNamespace(is_connected=True, failure=failure.Failure())

    async def scenario():
        fake = FakeSwitch()
        switch = Switch("s1", fake.connection, fabric_pipeline())
        with switch.adoption():
            fake.down = not was_programmed
        probing = asyncio.create_task(switch.probe())
        if was_programmed:
            await switch.reachable.wait()
            fake.down = True
            assert not await switch.answers()
        while not switch.failure:  # noqa: ASYNC110
            await asyncio.sleep(0)
        failing = switch_status("s1", "", channel, switch, is_primary=True)
        fake.down = False
        await switch.reachable.wait()
        probing.cancel()
        return failing, switch_status("s1", "", channel, switch, is_primary=True)

    failing, mended = asyncio.run(scenario())
    assert (failing.state, failing.is_well) == (state, is_well)
    assert (mended.state, mended.error) == ("ready", None)
