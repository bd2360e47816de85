"""Gives what hosts mark as high priority a queue above the rest."""

from p4fabric.app import App, Fabric
from p4fabric.entries import default_entry


class Priorities(App):
    async def install(self, fabric: Fabric) -> None:
        promote = default_entry("priorities.treatment", "promote")
        await fabric.on_each_switch(lambda switch: switch.set_default(promote))
