"""A `Driver` for switches that offer nothing but P4Runtime."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from finsy.proto import p4r

from p4fabric.connection import Capabilities, Channel, RequestRefusedError, SwitchUnreachableError


class PacketOutDriver:
    """The controller stands in for the packet generator, unless there is no `channel`."""

    def __init__(self, capabilities: Capabilities, channel: Channel | None) -> None:
        self.capabilities = capabilities
        self._channel = channel
        self._streams: dict[str, asyncio.Task[None]] = {}

    async def generate(self, packets: Sequence[bytes], period_ns: int, stream: str = "") -> None:
        if former := self._streams.pop(stream, None):
            former.cancel()
        if self._channel and packets:
            self._streams[stream] = asyncio.create_task(_repeat(self._channel, packets, period_ns))

    async def close(self) -> None:
        for task in self._streams.values():
            task.cancel()


async def _repeat(channel: Channel, packets: Sequence[bytes], period_ns: int) -> None:
    """Missed periods are not made up: their heartbeats would count as lost."""
    messages = [p4r.StreamMessageRequest(packet=p4r.PacketOut(payload=each)) for each in packets]
    while True:
        with suppress(SwitchUnreachableError, RequestRefusedError):
            for message in messages:
                await channel.send(message)
        await asyncio.sleep(period_ns / 1e9)
