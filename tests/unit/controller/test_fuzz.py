"""Whatever a switch sends is used or counted, and crashes no app."""

import asyncio
import random

import pytest
from finsy.proto import p4d, p4r

from p4fabric.controller import Controller
from p4fabric.features import Features, fabric_apps
from p4fabric.pipeline import fabric_pipeline
from support.waiting import until
from unit.controller.fakes import BMV2, FakeSwitch, leaf_spine
from unit.controller.test_inband import EMBEDDED

TOPOLOGY = leaf_spine(2, 1)
RADAR = {"epoch": "5ms", "cells": 8}
FEATURES = Features(loss_radar=RADAR, flow_radar=RADAR, int={"period": "1ms"})
REPORT_HEADERS = bytes(12) + b"\x08\x00" + bytes(22) + (61020).to_bytes(2) + bytes(4)
GROUP = "20000001 00000001 "  # the first of the stream of paths, from node 1
MESSAGES = 1500


def damaged(data, draw):
    data = bytearray(data)
    for _ in range(draw.randrange(5)):
        data[draw.randrange(len(data))] = draw.choice([0, 255, draw.randrange(256)])
    return bytes(data[: draw.randrange(len(data))] if draw.random() < 0.2 else data)


def message(draw):
    kind = draw.randrange(4)
    if kind == 0:
        members = [p4d.P4Data(bitstring=draw.randbytes(draw.randrange(3))) for _ in range(4)]
        digest = p4r.DigestList(
            digest_id=draw.choice([0, *fabric_pipeline().digest_widths]),
            data=[p4d.P4Data(struct={"members": members[: draw.randrange(5)]}), p4d.P4Data()],
        )
        return p4r.StreamMessageResponse(digest=digest)
    report = REPORT_HEADERS + damaged(bytes.fromhex(GROUP + EMBEDDED), draw)
    packet = p4r.PacketIn(payload=draw.randbytes(draw.randrange(80)) if kind == 1 else report)
    packet.metadata.add(metadata_id=draw.randrange(3), value=draw.randbytes(3))
    return p4r.StreamMessageResponse(packet=packet)


@pytest.mark.parametrize("seed", range(5))
def test_damaged_reports_digests_and_replies_are_counted(seed):
    draw = random.Random(seed)

    def answer(fake, command):
        """First with too little, and then with cells that are mostly empty."""
        fake.packet_in(command[: draw.randrange(len(command))])
        fake.packet_in(command[:26] + (damaged(bytes(200), draw) + bytes(200)))

    async def scenario():
        fakes = {name: FakeSwitch(BMV2) for name in TOPOLOGY.switches}
        for fake in fakes.values():
            fake.on_packet = lambda command, fake=fake: answer(fake, command)
        connections = {name: fake.connection for name, fake in fakes.items()}
        controller = Controller(TOPOLOGY, connections, fabric_apps(TOPOLOGY, FEATURES))
        await controller.program()
        controller.start()
        for _ in range(MESSAGES):
            fakes["leaf1"].stream.put_nowait(message(draw))
        await until(lambda: len(controller.tables()["gaps"]) > 20)
        for fake in fakes.values():
            fake.down = True
        await controller.finish()
        return controller.fabric.switches["leaf1"].counts, controller.tables()

    counts, tables = asyncio.run(scenario())
    for kind in ("packets", "digests", "reports"):
        assert counts[f"malformed_{kind}"] > MESSAGES // 20
    assert len(tables["int_paths"]) + len(tables["int_hops"]) > 0
