"""sd_notify(3): tells systemd that the daemon is up, and that its event loop still turns."""

import asyncio
import os
import socket
from contextlib import suppress

_WATCHDOG_PERIOD_S = 2


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
            abstract = address.startswith("@")
            target = f"\0{address[1:]}" if abstract else address
            manager.sendto(message.encode(), socket.MSG_DONTWAIT, target)


async def keep_alive() -> None:
    notify("READY=1")
    while True:
        await asyncio.sleep(_WATCHDOG_PERIOD_S)
        notify("WATCHDOG=1")
