"""The order in which the kernel sends a backlog, on a veth of the test's own."""

import asyncio
import shutil
import socket

import pytest

from p4fabric.connection import QueueLayout
from p4fabric.drivers.htb import Htb
from support.namespace import add_veth, private_network

pytestmark = pytest.mark.skipif(not shutil.which("tc"), reason="needs tc")
LOCAL_TYPE = 0x88B5
LAYOUT = QueueLayout(above=(7,), groups=((16, 17), (18, 19)), below=(0,))


@pytest.mark.parametrize(
    ("leader", "order"), [(0, [7, 16, 17, 18, 19, 0]), (1, [7, 18, 19, 16, 17, 0])]
)
def test_queues_are_served_from_the_leading_group(leader, order):
    async def served():
        # A frame takes 10 ms, and 80 urgent ones hold the port while the others are queued.
        htb = Htb({1: "near"}, {1: 800_000})
        await htb.arrange(LAYOUT)
        await htb.lead_with(1, leader)
        with (
            socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as near,
            socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as far,
        ):
            near.bind(("near", 0))
            far.bind(("far", LOCAL_TYPE))
            far.settimeout(10)
            for queue in [7] * 80 + [0, 19, 18, 17, 16]:
                near.send(bytes(11) + bytes([queue]) + LOCAL_TYPE.to_bytes(2) + bytes(986))
            await htb.arrange(LAYOUT)  # as a new controller would, which must lose nothing
            waiting = await htb.waiting_packets(1)
            queues = [far.recv(2000)[11] for _ in range(85)]
        assert waiting[0] == waiting[19] == 1
        assert await htb.waiting_packets(1) == dict.fromkeys(order, 0)
        return list(dict.fromkeys(queues))

    with private_network():
        add_veth("near", "far")
        assert asyncio.run(served()) == order
