"""Checks a daemon's cabling, which a run does before time 0."""

from contextlib import suppress

from p4fabric.app import App, Fabric
from p4fabric.apps.discovery import Discovery
from p4fabric.connection import SwitchUnreachableError


class CablingCheck(App):
    """Once in a term, as soon as every switch answers."""

    async def serve(self, fabric: Fabric) -> None:
        discovery = Discovery()
        while True:
            await fabric.on_each_switch(lambda switch: switch.reachable.wait())
            with suppress(SwitchUnreachableError):
                return await discovery.install(fabric)
