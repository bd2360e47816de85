"""Gives what hosts mark as network control the highest queue."""

from p4fabric.app import App, Fabric
from p4fabric.entries import default_entry


class AckPriority(App):
    async def install(self, fabric: Fabric) -> None:
        expedite = default_entry("ack_priority.treatment", "expedite")
        await fabric.on_each_switch(lambda switch: switch.set_default(expedite))
