import pytest
from finsy.proto import p4r

from support.p4runtime import OUT_PORT, Op, probe, raw, refusal

Entry = p4r.PacketReplicationEngineEntry


def replicas(pairs):
    return [{"port": raw(port), "instance": instance} for port, instance in pairs]


def group(group_id, *pairs, **fields):
    fields = {"multicast_group_id": group_id, "replicas": replicas(pairs)} | fields
    return Entry(multicast_group_entry=fields)


def session(session_id, *pairs, **fields):
    return Entry(
        clone_session_entry={"session_id": session_id, "replicas": replicas(pairs), **fields}
    )


def copies(client, op, a):
    return sorted(client.bench.send(probe(op, a)))


def expected(op, a, *pairs):
    """Egress writes a copy's instance into it."""
    return [(port, probe(op, a, result=instance)) for port, instance in pairs]


def test_a_group_makes_a_copy_for_each_replica(client):
    pairs = (3, 1), (3, 2), (4, 0xFFFF)
    client.insert(group(9, *pairs))
    assert copies(client, Op.MULTICAST, 9) == expected(Op.MULTICAST, 9, *pairs)
    client.modify(group(9, replicas=[{"egress_port": 5, "instance": 6}]))
    assert copies(client, Op.MULTICAST, 9) == expected(Op.MULTICAST, 9, (5, 6))
    client.delete(group(9))
    assert copies(client, Op.MULTICAST, 9) == []


def test_a_session_clones_and_truncates(client):
    original = OUT_PORT, probe(Op.CLONE, 7)
    client.insert(session(7, (5, 1)))
    assert copies(client, Op.CLONE, 7) == [original, *expected(Op.CLONE, 7, (5, 1))]
    client.modify(session(7, (5, 1), packet_length_bytes=3))
    assert copies(client, Op.CLONE, 7) == [original, (5, original[1][:3])]
    client.delete(session(7))
    assert copies(client, Op.CLONE, 7) == [original]


def test_the_specifications_cpu_port_is_the_switchs(client):
    client.insert(session(7, (0xFFFFFFFD, 0)))
    client.ask(Op.CLONE, 7)
    assert len(client.take()) == 1


def test_groups_and_sessions_read_back_as_written(client):
    groups = [group(1, (3, 1), metadata=b"m"), group(2, replicas=[{"egress_port": 5}])]
    sessions = [session(1, (4, 0), packet_length_bytes=64)]
    client.insert(*groups, *sessions)
    assert client.read(group(0)) == groups
    assert client.read(group(2), session(0)) == [groups[1], *sessions]
    assert refusal(client.read, session(2)) == "NOT_FOUND"


def test_a_new_pipeline_has_no_groups_or_sessions(client):
    client.insert(group(9, (3, 1)), session(7, (5, 1)))
    client.set_pipeline()
    assert client.read(group(0), session(0)) == []
    assert copies(client, Op.MULTICAST, 9) == []
    assert len(copies(client, Op.CLONE, 7)) == 1


BAD_INSERTS = {
    "again": (group(1), "ALREADY_EXISTS"),
    "neither": (Entry(), "INVALID_ARGUMENT"),
    "group 0": (group(0), "INVALID_ARGUMENT"),
    "session 0": (session(0), "INVALID_ARGUMENT"),
    "group beyond mcast_grp": (group(2**16), "OUT_OF_RANGE"),
    "session beyond the last": (session(2**15), "INVALID_ARGUMENT"),
    "replica twice": (group(2, (3, 1), (b"\0\3", 1)), "INVALID_ARGUMENT"),
    "port beyond 9 bits": (group(2, (512, 0)), "INVALID_ARGUMENT"),
    "instance beyond egress_rid": (group(2, (3, 2**16)), "INVALID_ARGUMENT"),
    "negative length": (session(2, packet_length_bytes=-1), "INVALID_ARGUMENT"),
    "class of service": (session(2, class_of_service=1), "UNIMPLEMENTED"),
}


@pytest.mark.parametrize("case", BAD_INSERTS)
def test_a_bad_insert_is_refused_and_changes_nothing(client, case):
    message, code = BAD_INSERTS[case]
    client.insert(group(1, (3, 1)))
    assert refusal(client.insert, message) == code
    assert client.read(Entry()) == [group(1, (3, 1))]
