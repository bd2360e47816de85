"""Multicast groups and clone sessions."""

from collections.abc import Iterator

from finsy.proto import p4r

from p4fabric_engine.p4runtime.bytestrings import encode
from p4fabric_engine.p4runtime.errors import invalid, out_of_range, unimplemented
from p4fabric_engine.p4runtime.ports import decode_port, switch_port
from p4fabric_engine.p4runtime.store import (
    DELETE,
    INSERT,
    Change,
    as_updates,
    check_presence,
    select_ids,
)
from p4fabric_engine.switch.switch import Switch

_INSTANCES = 1 << 16  # egress_rid has 16 bits
_GROUP, _SESSION = "multicast group", "clone session"


class Replication:
    def __init__(self, switch: Switch) -> None:
        self._switch = switch
        self._lists = {_GROUP: switch.multicast_groups, _SESSION: switch.clone_sessions}
        self._written: dict[str, dict[int, p4r.Entity]] = {_GROUP: {}, _SESSION: {}}
        for lists in self._lists.values():
            lists.clear()

    def write(self, change: Change, message: p4r.PacketReplicationEngineEntry) -> None:
        kind, list_id = _identify(message)
        lists, written = self._lists[kind], self._written[kind]
        if list_id >= lists.limit:
            refusal = out_of_range if kind == _GROUP else invalid  # as on BMv2
            raise refusal(f"the id of a {kind} is below {lists.limit}, not {list_id}")
        check_presence(change, list_id, written, kind)
        if change == DELETE:
            lists.delete(list_id)
            del written[list_id]
            return
        entity = p4r.Entity(packet_replication_engine_entry=message)
        copy = entity.packet_replication_engine_entry
        session = copy.clone_session_entry  # all zero for a group
        if session.class_of_service:
            raise unimplemented("a clone has no class of service")
        if session.packet_length_bytes < 0:
            raise invalid("a clone's length cannot be negative")
        given = (copy.multicast_group_entry if kind == _GROUP else session).replicas
        replicas = [self._decode(replica) for replica in given]
        if len(set(replicas)) < len(replicas):
            raise invalid("two replicas have the same port and instance")
        lists.set(list_id, replicas, session.packet_length_bytes)
        written[list_id] = entity

    def read(self, query: p4r.PacketReplicationEngineEntry) -> Iterator[p4r.Entity]:
        wanted = [_identify(query)] if query.WhichOneof("type") else [(_GROUP, 0), (_SESSION, 0)]
        for kind, list_id in wanted:
            written = self._written[kind]
            for key in select_ids(list_id, written, kind):
                entry = written[key].packet_replication_engine_entry
                yield p4r.Entity(packet_replication_engine_entry=entry)

    def changes(self) -> Iterator[p4r.Update]:
        return as_updates(INSERT, self.read(p4r.PacketReplicationEngineEntry()))

    def _decode(self, replica: p4r.Replica) -> tuple[int, int]:
        """Also makes the message canonical, for reading back."""
        if replica.backup_replicas:
            raise unimplemented("replicas have no backups")
        if replica.instance >= _INSTANCES:
            raise invalid(f"an instance is below {_INSTANCES}, not {replica.instance}")
        port = replica.egress_port
        if replica.HasField("port"):
            port = decode_port(replica.port)
            replica.port = encode(port)
        return switch_port(port, self._switch), replica.instance


def _identify(message: p4r.PacketReplicationEngineEntry) -> tuple[str, int]:
    if message.HasField("multicast_group_entry"):
        return _GROUP, message.multicast_group_entry.multicast_group_id
    if message.HasField("clone_session_entry"):
        return _SESSION, message.clone_session_entry.session_id
    raise invalid(f"the entry is neither a {_GROUP} nor a {_SESSION}")
