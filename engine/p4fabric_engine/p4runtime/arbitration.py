"""Which client is the primary. Each role has its own, and every role may do everything."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from finsy.proto import U128, p4r, rpc_code

from p4fabric_engine.p4runtime.errors import denied, failed_precondition, invalid, not_found

Deliver: TypeAlias = Callable[[p4r.StreamMessageResponse], None]


@dataclass(eq=False)
class Client:
    deliver: Deliver
    role: "_Role | None" = None
    election_id: int | None = None

    @property
    def is_primary(self) -> bool:
        return self.role is not None and self.role.primary is self


@dataclass(eq=False)
class _Role:
    name: str
    clients: list[Client] = field(default_factory=list)
    primary: Client | None = None
    highest_id: int | None = None  # ever, so that a backup never takes over by default


class Arbiter:
    def __init__(self, device_id: int, on_new_primary: Callable[[], None]) -> None:
        self._device_id, self._on_new_primary = device_id, on_new_primary
        self._roles = {"": _Role("")}

    def check_device(self, device_id: int) -> None:
        if device_id != self._device_id:
            raise not_found(f"this is device {self._device_id}, not {device_id}")

    def check_primary(
        self, request: p4r.WriteRequest | p4r.SetForwardingPipelineConfigRequest
    ) -> None:
        self.check_device(request.device_id)
        if request.role not in self._roles:
            raise not_found(f"no client has taken the role {request.role!r}")
        primary = self._roles[request.role].primary
        if not primary:
            raise denied("there is no primary: open a stream and send an arbitration update")
        if primary.election_id != _election_id(request):
            raise denied("the election id is not the primary's")

    def notify_primaries(self, message: p4r.StreamMessageResponse) -> bool:
        primaries = [role.primary for role in self._roles.values() if role.primary]
        for primary in primaries:
            primary.deliver(message)
        return bool(primaries)

    def update(self, client: Client, update: p4r.MasterArbitrationUpdate) -> None:
        name, election_id = update.role.name, _election_id(update)
        if client.role and (update.device_id, name) != (self._device_id, client.role.name):
            raise failed_precondition("a stream cannot change its device or its role")
        self.check_device(update.device_id)
        if update.role.HasField("config"):
            raise invalid("this switch knows no scheme for a role's config")
        role = self._roles.setdefault(name, _Role(name))
        taken = [other.election_id for other in role.clients if other is not client]
        if election_id is not None and election_id in taken:
            raise invalid(f"another client has the election id {election_id}")
        if not client.role:
            client.role = role
            role.clients.append(client)
        client.election_id = election_id
        if election_id is not None and election_id >= (role.highest_id or 0):
            if role.primary is not client:
                self._on_new_primary()
            role.primary, role.highest_id = client, election_id
            self._advise(role, [*(other for other in role.clients if other is not client), client])
        elif role.primary is client:
            role.primary = None
            self._advise(role, list(role.clients))
        else:
            self._advise(role, [client])

    def leave(self, client: Client) -> None:
        role, client.role = client.role, None
        if role:
            role.clients.remove(client)
            if role.primary is client:
                role.primary = None
                self._advise(role, list(role.clients))

    def _advise(self, role: _Role, clients: list[Client]) -> None:
        for client in clients:
            response = p4r.StreamMessageResponse()
            advice, status = response.arbitration, response.arbitration.status
            advice.device_id = self._device_id
            if role.name:
                advice.role.name = role.name
            if role.highest_id is not None:
                advice.election_id.CopyFrom(U128.encode(role.highest_id))
            if role.primary is client:
                status.code, status.message = rpc_code.OK, "you are the primary"
            elif role.primary:
                status.code, status.message = rpc_code.ALREADY_EXISTS, "another is the primary"
            else:
                status.code, status.message = rpc_code.NOT_FOUND, "there is no primary"
            client.deliver(response)


def _election_id(
    message: p4r.WriteRequest
    | p4r.SetForwardingPipelineConfigRequest
    | p4r.MasterArbitrationUpdate,
) -> int | None:
    return U128.decode(message.election_id) if message.HasField("election_id") else None
