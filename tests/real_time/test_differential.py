"""The engine against BMv2 on our program. DIFFERENTIAL_SEED and _FRAMES make it a longer hunt."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, repeat
from unittest.mock import patch

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.packet import Packet

from p4fabric.apps.drops import DropReason
from p4fabric.layers.hpcc import Hpcc
from p4fabric.layers.inband import IntMd, ReportGroup
from p4fabric.layers.loss_radar import LossTag
from support.ptf import require, run_ptf

SEED = int(os.environ.get("DIFFERENTIAL_SEED", "1"))
FRAMES = int(os.environ.get("DIFFERENTIAL_FRAMES", "1600"))
WORD, DEPTH = 0xFFFFFFFF, 0xFFFFFF
# For each of INT's instructions: node, ports, latency, queue, two times, interfaces, load, buffer.
INT_VOLATILE_BITS = [[0], [0], [WORD], [DEPTH], [WORD] * 2, [WORD] * 2, [0] * 2, [WORD], [DEPTH]]
CELL_BYTES, TIME_SUM = 24, slice(4, 8)  # of a cell of a loss meter


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """The engine's and BMv2's."""
    require("engine", "bmv2")
    folder = tmp_path_factory.mktemp("differential")

    def record(switch):
        path = folder / f"{switch}.json"
        parameters = f"seed={SEED};frames={FRAMES};path={str(path)!r}"
        result = run_ptf(switch, "differential", "--test-params", parameters)
        assert result.returncode == 0, result.stdout
        return json.loads(path.read_text())

    with ThreadPoolExecutor() as pool:
        return list(pool.map(record, ["engine", "bmv2"]))


def dissect(frame):
    """As a switch does, which looks at no length field."""
    with (
        patch.object(IP, "extract_padding", lambda self, rest: (rest, b"")),
        patch.object(UDP, "extract_padding", lambda self, rest: (rest, b"")),
    ):
        return Ether(frame)


def with_newest_hop_inverted(header):
    """Only its times and depths. Older hops are as the test made them."""
    masks = [
        mask
        for bit, masks in enumerate(INT_VOLATILE_BITS)
        if header.instructions & 0x8000 >> bit
        for mask in masks
    ]
    return [word ^ mask for word, mask in zip(header.stack, chain(masks, repeat(0)), strict=False)]


def invert_volatile_fields(packet):
    for layer in packet.iterpayloads():
        for name in getattr(layer, "volatile_fields", ()):
            value = layer.getfieldval(name)
            if isinstance(layer, IntMd) and name == "stack":
                layer.stack = with_newest_hop_inverted(layer)
            elif value is not None:
                layer.setfieldval(name, value ^ 2 ** round(8 * layer.get_field(name).sz) - 1)
        for field in layer.packetfields:
            inner = layer.getfieldval(field.name)
            for each in inner if isinstance(inner, list) else [inner]:
                if isinstance(each, Packet):
                    invert_volatile_fields(each)


def without_times(text):
    """Only bits of the fields that hold times and depths are wiped, whatever Scapy rebuilds."""
    frame = bytes.fromhex(text)
    packet = dissect(frame)
    plain = bytes(packet)
    invert_volatile_fields(packet)
    inverted = bytes(packet)
    # Scapy may pad what it builds.
    wiped = int.from_bytes(plain[: len(frame)]) ^ int.from_bytes(inverted[: len(frame)])
    return (int.from_bytes(frame) & ~wiped).to_bytes(len(frame)).hex()


def test_only_times_and_depths_are_left_out_of_the_comparison():
    below = bytes(Ether(src=bytes(6), dst=bytes(6), type=0x88B5))
    above = bytes(IP(src="10.0.0.1", dst="10.0.0.2", proto=17) / UDP(dport=4792, chksum=0))
    frame = f"{below.hex()} ffffffff ffffffff {above.hex()} 1fff f ffffff fffff ffff ff"
    wiped = f"{below.hex()} 00000000 ffffffff {above.hex()} 1fff f 000000 fffff 0000 ff"
    assert without_times(frame.replace(" ", "")) == wiped.replace(" ", "")


def test_the_same_bytes_leave_by_the_same_ports_in_the_same_order(records):
    for ours, theirs in zip(*(record["bursts"] for record in records), strict=True):
        assert ours["sent"] == theirs["sent"]
        cause = f"after these came into port {ours['port']}: {ours['sent']}"
        for port in {*ours["out"], *theirs["out"]}:
            engine, bmv2 = ours["out"].get(port, []), theirs["out"].get(port, [])
            assert len(engine) == len(bmv2), cause
            for one, other in zip(engine, bmv2, strict=True):
                assert one == other or without_times(one) == without_times(other), cause


def test_both_send_the_controller_the_same_reports(records):
    # BMv2 serves its ports in several threads, so their reports are numbered in no fixed order.
    with patch.object(ReportGroup, "volatile_fields", ("sequence",), create=True):
        engine, bmv2 = (sorted(map(without_times, record["reports"])) for record in records)
    assert engine == bmv2
    assert bmv2


def test_both_drop_as_many_for_each_reason(records):
    engine, bmv2 = (record["drops"] for record in records)
    assert engine == bmv2


def test_both_end_with_the_same_sketches_but_for_sums_of_times(records):
    def cells(record, target):
        for text in record["cells"][target]:
            reply = bytearray.fromhex(text)
            for start in range(0, len(reply) if target.endswith("METER") else 0, CELL_BYTES):
                memoryview(reply)[start:][TIME_SUM] = bytes(4)
            yield reply

    for target in records[1]["cells"]:
        engine, bmv2 = (list(cells(record, target)) for record in records)
        assert engine == bmv2, target
        assert any(map(any, bmv2)), target


def test_the_frames_reach_every_port_header_and_reason_for_a_drop(records):
    bmv2 = records[1]
    assert set(bmv2["drops"]) == {reason.name.lower() for reason in DropReason}
    outputs = [burst["out"] for burst in bmv2["bursts"]]
    assert {port for output in outputs for port in output} == set("1234")
    frames = [frame for output in outputs for frames in output.values() for frame in frames]
    assert len(frames) > FRAMES // 4
    layers = {layer for frame in frames[:200] for layer in dissect(bytes.fromhex(frame)).layers()}
    assert layers >= {LossTag, Hpcc, IntMd}
