"""Which program a switch runs, and the ways in which a client can replace it."""

from collections.abc import Sequence
from contextlib import suppress

from finsy.proto import p4r

from p4fabric_engine.network.network import Network
from p4fabric_engine.p4runtime.errors import RpcError, failed_precondition, invalid, not_found
from p4fabric_engine.p4runtime.schema import Schema, shared_schema
from p4fabric_engine.p4runtime.state import ForwardingState
from p4fabric_engine.p4runtime.store import Notify
from p4fabric_engine.program.model import ProgramError
from p4fabric_engine.switch.switch import Switch

_Set = p4r.SetForwardingPipelineConfigRequest
_Get = p4r.GetForwardingPipelineConfigRequest


class Pipelines:
    """A program that is verified or saved runs on a spare switch, which no packet reaches."""

    def __init__(self, network: Network, switch: Switch, notify: Notify) -> None:
        self._network, self._switch, self._notify = network, switch, notify
        self.running: ForwardingState | None = None
        self._saved: ForwardingState | None = None
        self._saved_updates: list[p4r.Update] = []

    @property
    def addressed(self) -> ForwardingState:
        """The one that reads and writes are about."""
        if state := self._saved or self.running:
            return state
        raise failed_precondition("no pipeline has been set")

    def write(self, updates: Sequence[p4r.Update]) -> None:
        if self._saved:
            self._saved_updates += [p4r.Update(type=u.type, entity=u.entity) for u in updates]
        self.addressed.write(updates)

    def set(self, request: p4r.SetForwardingPipelineConfigRequest) -> None:
        try:
            self._set(request)
        except ProgramError as error:
            raise invalid(str(error)) from error

    def get(self, response_type: int) -> p4r.GetForwardingPipelineConfigResponse:
        if response_type not in _Get.ResponseType.values():
            raise invalid(f"{response_type} is not a response type")
        response = p4r.GetForwardingPipelineConfigResponse()
        if state := self._saved or self.running:
            config = response.config
            config.SetInParent()
            if state.cookie is not None:
                config.cookie.cookie = state.cookie
            if response_type in (_Get.ALL, _Get.P4INFO_AND_COOKIE):
                config.p4info.CopyFrom(state.schema.p4info)
            if response_type in (_Get.ALL, _Get.DEVICE_CONFIG_AND_COOKIE):
                config.p4_device_config = state.schema.device_config
        return response

    def close(self) -> None:
        for state in (self.running, self._saved):
            if state:
                state.close()

    def _set(self, request: p4r.SetForwardingPipelineConfigRequest) -> None:
        if request.action == _Set.COMMIT:
            if request.HasField("config"):
                raise invalid("COMMIT takes no config")
            if not self._saved:
                raise not_found("no config has been saved")
            self._commit(self._saved.schema, self._saved.cookie, self._saved_updates)
            return
        config, device_config = request.config, request.config.p4_device_config
        if not config.HasField("p4info") or not device_config:
            raise invalid("the config needs a P4Info, and BMv2's JSON as its device config")
        schema = shared_schema(config.p4info, device_config)
        cookie = config.cookie.cookie if config.HasField("cookie") else None
        match request.action:
            case _Set.VERIFY:
                self._on_spare_switch(schema, cookie)
            case _Set.VERIFY_AND_SAVE:
                saved = self._on_spare_switch(schema, cookie)
                if self._saved:
                    self._saved.close()
                self._saved, self._saved_updates = saved, []
            case _Set.VERIFY_AND_COMMIT:
                self._commit(schema, cookie, [])
            case _Set.RECONCILE_AND_COMMIT:
                self._commit(schema, cookie, self._state_to_keep(schema))
            case _:
                raise invalid("the request names no action")

    def _on_spare_switch(self, schema: Schema, cookie: int | None) -> ForwardingState:
        spare = Switch(self._switch.name, (), self._switch.settings)
        return ForwardingState(schema, cookie, self._network, spare, lambda message: False)

    def _state_to_keep(self, schema: Schema) -> list[p4r.Update]:
        updates = list(self.running.changes()) if self.running else []
        trial = self._on_spare_switch(schema, None)
        try:
            trial.write(updates)
        except RpcError as error:
            cause = next(each.message for each in error.updates if each.canonical_code)
            raise invalid(f"the new program cannot keep the present state: {cause}") from error
        finally:
            trial.close()
        return updates

    def _commit(self, schema: Schema, cookie: int | None, updates: list[p4r.Update]) -> None:
        state = ForwardingState(schema, cookie, self._network, self._switch, self._notify)
        self.close()
        self.running, self._saved, self._saved_updates = state, None, []
        # The same updates fail as failed on the spare switch, and the client has heard of those.
        with suppress(RpcError):
            state.write(updates)
