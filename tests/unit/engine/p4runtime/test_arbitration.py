import pytest
from finsy.proto import U128, p4r, rpc_code

from support.p4runtime import Client, Op, answer, default, probe, refusal

PRIMARY, BACKUP, NO_PRIMARY = rpc_code.OK, rpc_code.ALREADY_EXISTS, rpc_code.NOT_FOUND
UPDATE = default("keyless", answer(1))


def advice(client):
    return [(message.status.code, U128.decode(message.election_id)) for message in client.take()]


def test_a_lower_id_is_a_backup_that_reads_but_does_not_write(client):
    backup = client.another(9)
    assert (advice(client), advice(backup)) == ([], [(BACKUP, 10)])
    assert refusal(backup.modify, UPDATE) == refusal(backup.set_pipeline) == "PERMISSION_DENIED"
    client.modify(UPDATE)
    assert backup.read(default("keyless")) == [UPDATE]


def test_a_higher_id_takes_over_and_everyone_hears(client):
    successor = client.another(2**64)
    assert (advice(client), advice(successor)) == ([(BACKUP, 2**64)], [(PRIMARY, 2**64)])
    assert refusal(client.modify, UPDATE) == "PERMISSION_DENIED"
    successor.modify(UPDATE)
    assert client.ask(Op.KEYLESS) == 1


def test_a_backup_must_reach_the_highest_id_ever_to_take_over(client):
    backup = client.another(5)
    client.stream.close()
    assert refusal(client.modify, UPDATE) == "PERMISSION_DENIED"
    backup.arbitrate(9)
    backup.arbitrate(10)
    assert advice(backup) == [(BACKUP, 10), (NO_PRIMARY, 10), (NO_PRIMARY, 10), (PRIMARY, 10)]


def test_a_primary_steps_down_by_lowering_its_id(client):
    backup = client.another(5)
    client.arbitrate(7)
    assert advice(client) == advice(backup)[1:] == [(NO_PRIMARY, 10)]
    assert refusal(client.modify, UPDATE) == "PERMISSION_DENIED"


def test_an_id_of_zero_can_be_primary_and_an_unset_one_cannot(client):
    standby = client.another(None, role="other")
    (message,) = standby.take()
    assert (message.status.code, message.HasField("election_id")) == (NO_PRIMARY, False)
    standby.arbitrate(0)
    assert advice(standby) == [(PRIMARY, 0)]


def test_each_role_has_its_own_primary(client):
    other = client.another(10, role="other")
    assert other.received[0].arbitration.role.name == "other"
    assert (advice(client), advice(other)) == ([], [(PRIMARY, 10)])
    other.modify(UPDATE)
    client.bench.send(probe(Op.PUNT))
    assert len(client.take()) == len(other.take()) == 1
    client.role = "unknown"
    assert refusal(client.modify, UPDATE) == "NOT_FOUND"


@pytest.mark.parametrize(
    ("update", "code"),
    [
        ({"device_id": 2}, "NOT_FOUND"),
        ({"device_id": 1, "election_id": {"low": 10}}, "INVALID_ARGUMENT"),
        ({"device_id": 1, "role": {"name": "r", "config": {}}}, "INVALID_ARGUMENT"),
    ],
)
def test_a_bad_first_update_ends_only_its_own_stream(client, update, code):
    stream = client.service.open_stream(client.received.append)
    request = p4r.StreamMessageRequest(arbitration=update)
    assert refusal(stream.send, request) == code
    assert refusal(stream.send, request) == "FAILED_PRECONDITION"
    client.modify(UPDATE)
    assert client.take() == []


@pytest.mark.parametrize("update", [{"device_id": 2}, {"device_id": 1, "role": {"name": "r"}}])
def test_a_stream_that_changes_its_device_or_role_ends(client, update):
    backup = client.another(5)
    assert refusal(client.send, arbitration=update) == "FAILED_PRECONDITION"
    assert advice(backup)[-1] == (NO_PRIMARY, 10)


def test_a_write_is_checked_for_its_device_then_its_primary_then_a_pipeline():
    client = Client.of_new_switch(config=None)
    write = client.service.write
    assert refusal(write, p4r.WriteRequest(device_id=2)) == "NOT_FOUND"
    assert refusal(write, p4r.WriteRequest(device_id=1)) == "PERMISSION_DENIED"
    assert refusal(client.modify, UPDATE) == refusal(client.read, UPDATE) == "FAILED_PRECONDITION"
    assert refusal(client.service.read, p4r.ReadRequest(device_id=2)) == "NOT_FOUND"
