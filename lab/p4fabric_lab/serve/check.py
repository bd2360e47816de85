"""Tries a config, and its apps, without reaching any switch."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import NoReturn

from p4fabric.connection import RequestRefusedError, SwitchUnreachableError
from p4fabric_lab.errors import RunError
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.serve.config import Config, load_config
from p4fabric_lab.serve.drivers import new_controller
from p4fabric_lab.targets.blame import blaming_users_files
from p4fabric_lab.tofino.switches import blaming_bundles


def check_config(path: Path, overrides: Sequence[str] = ()) -> Config:
    """The apps are tried on a loop of its own."""
    config = load_config(path, overrides)
    asyncio.run(rehearse(config))
    return config


class _Nowhere:
    """A `Channel` to no switch."""

    async def _fail(self, *_: object, **__: object) -> NoReturn:
        raise SwitchUnreachableError("a daemon installs before it has reached the switches")

    set_pipeline = runs = write = read = send = receive = _fail


async def rehearse(config: Config) -> None:
    """Let the apps declare their entries, to no switch. That finds faults and loads decoders."""
    async with AsyncExitStack() as stack:
        controller = new_controller(config, dict.fromkeys(config.endpoints, _Nowhere()), stack)
        try:
            with blaming_bundles(config.tofinos, config.path), blaming_users_files(config.fabric):
                await controller.declare()
        except (RequestRefusedError, SwitchUnreachableError, RunError) as error:
            raise Place.of(config.path).error(str(error)) from None
