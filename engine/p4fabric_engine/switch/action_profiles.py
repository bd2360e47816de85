"""Members and groups of action profiles. Entries point at them, so a change reaches all."""

import ctypes
from collections.abc import Mapping, Sequence

from p4fabric_engine.native.records import Array
from p4fabric_engine.program.model import ActionSpec
from p4fabric_engine.program.records import Choices
from p4fabric_engine.program.slots import call_bytes
from p4fabric_engine.switch.calls import ActionCall, encode_call


class Group:
    """Members, of which the selector's hash picks one. A member listed twice weighs double."""

    def __init__(self, members: Sequence["Member"] = ()) -> None:
        self.choices = Choices.allocate()
        self.set_members(members)

    def set_members(self, members: Sequence["Member"]) -> None:
        self.members = tuple(members)
        calls = self.choices.calls = Array.allocate(int, len(members))
        calls.values[:] = [member.call_address for member in members]
        self.choices.count = len(members)


class Member(Group):
    """One call, which is also the group of itself alone."""

    def __init__(self, actions: Mapping[str, ActionSpec], call: ActionCall) -> None:
        self._actions = actions
        self._words = ctypes.create_string_buffer(call_bytes(actions.values()))
        self.call_address = ctypes.addressof(self._words)
        self.set_call(call)
        super().__init__([self])

    def set_call(self, call: ActionCall) -> None:
        self._words.raw = encode_call(self._actions[call.name], call.arguments)
        self.call = call
