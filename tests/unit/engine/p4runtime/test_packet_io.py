import pytest
from finsy.proto import p4r, rpc_code

from support.p4runtime import Client, Op, probe, raw

PAYLOAD = probe(0)


def metadata(*values):
    return [{"metadata_id": key, "value": raw(value)} for key, value in values]


def packet_out(client, packet):
    client.bench.packets.clear()
    client.send(packet=packet)
    client.bench.network.run_for(10**8)
    return client.bench.packets


def test_a_packet_in_has_its_header_as_metadata_and_goes_only_to_the_primary(client):
    backup = client.another(1)
    backup.take()
    assert client.bench.send(probe(Op.PUNT, 0x55), port=13) == []
    expected = p4r.PacketIn(payload=probe(Op.PUNT, 0x55), metadata=metadata((1, 13), (2, 0x55)))
    assert (client.take(), backup.take()) == ([expected], [])


def test_a_packet_out_has_its_metadata_as_a_header(client):
    packet = {"payload": PAYLOAD, "metadata": metadata((2, 0x7F), (1, 5))}
    assert packet_out(client, packet) == [(5, probe(0, result=0x7F))]


def test_metadata_that_is_left_out_is_zero(client):
    packet = {"payload": PAYLOAD, "metadata": metadata((1, 5))}
    assert packet_out(client, packet) == [(5, probe(0, result=0))]


@pytest.mark.parametrize(
    "packet",
    [
        p4r.PacketOut(payload=PAYLOAD, metadata=metadata((3, 1))),
        p4r.PacketOut(payload=PAYLOAD, metadata=metadata((1, 512))),
        p4r.PacketOut(payload=PAYLOAD, metadata=metadata((1, 5), (1, 5))),
        p4r.PacketOut(payload=bytes(20_000)),
    ],
    ids=["unknown", "wide", "twice", "huge"],
)
def test_a_bad_packet_out_is_dropped_and_comes_back_in_a_stream_error(client, packet):
    assert packet_out(client, packet) == []
    (error,) = client.take()
    assert (error.canonical_code, error.packet_out.packet_out) == (
        rpc_code.INVALID_ARGUMENT,
        packet,
    )


def test_a_backup_may_not_send_packets(client):
    backup = client.another(1)
    assert packet_out(backup, {"payload": PAYLOAD}) == []
    assert backup.take()[-1].canonical_code == rpc_code.PERMISSION_DENIED


def test_a_packet_out_needs_a_pipeline():
    client = Client.of_new_switch(config=None)
    assert packet_out(client, {"payload": PAYLOAD}) == []
    assert client.take()[0].canonical_code == rpc_code.FAILED_PRECONDITION


def test_other_stream_messages_are_unimplemented(client):
    client.send(other={"type_url": "x"})
    (error,) = client.take()
    assert (error.canonical_code, error.other.other.type_url) == (rpc_code.UNIMPLEMENTED, "x")
