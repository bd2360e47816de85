"""Actions with their parameters, between P4Runtime's messages and calls."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from finsy.proto import p4i, p4r

from p4fabric_engine.p4runtime.bytestrings import SYMBOL_BITS, decode, encode
from p4fabric_engine.p4runtime.errors import denied, invalid
from p4fabric_engine.switch.calls import ActionCall


class ActionFormat:
    def __init__(self, action: p4i.Action) -> None:
        self.id, self.name = action.preamble.id, action.preamble.name
        self._params = [
            (p.id, p.bitwidth or SYMBOL_BITS, f"{self.name}'s {p.name}") for p in action.params
        ]
        self.widths = tuple(width for _, width, _ in self._params)

    def decode(self, message: p4r.Action) -> ActionCall:
        params = message.params
        given = {param.param_id: param.value for param in params}
        if len(params) != len(self._params):
            raise invalid(f"{self.name} takes {len(self._params)} parameters, not {len(params)}")
        arguments = []
        for param_id, width, name in self._params:
            if param_id not in given:
                raise invalid(f"{name} (id {param_id}) is missing")
            arguments.append(decode(given[param_id], width, name))
        return ActionCall(self.name, tuple(arguments))

    def encode(self, call: ActionCall, message: p4r.Action) -> None:
        message.action_id = self.id
        for (param_id, _, _), value in zip(self._params, call.arguments, strict=True):
            message.params.add(param_id=param_id, value=encode(value))


class ActionList:
    """The actions of a table or of an action profile."""

    def __init__(
        self, owner: str, refs: Iterable[p4i.ActionRef], formats: Mapping[int, ActionFormat]
    ) -> None:
        self._owner = owner
        self._by_id = {ref.id: (formats[ref.id], ref.scope) for ref in refs}
        self.by_name = {action.name: action for action, _ in self._by_id.values()}
        self.decode_bytes = lru_cache(4096)(self._decode)  # many entries have the same

    def decode(self, message: p4r.Action, *, as_default: bool = False) -> ActionCall:
        return self.decode_bytes(message.SerializeToString(), as_default)

    def _decode(self, encoded: bytes, as_default: bool = False) -> ActionCall:
        message = p4r.Action.FromString(encoded)
        if message.action_id not in self._by_id:
            raise invalid(f"{self._owner} has no action with the id {message.action_id}")
        action, scope = self._by_id[message.action_id]
        if scope == (p4i.ActionRef.TABLE_ONLY if as_default else p4i.ActionRef.DEFAULT_ONLY):
            how = "cannot" if as_default else "can only"
            raise denied(f"{action.name} {how} be the default action of {self._owner}")
        return action.decode(message)

    def encode(self, call: ActionCall, message: p4r.Action) -> None:
        """A partial P4Info may hide an action that the program's own entries use."""
        if call.name in self.by_name:
            self.by_name[call.name].encode(call, message)
