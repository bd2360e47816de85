"""Action profiles and selectors: their members, their groups, and one-shot action sets."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from finsy.proto import p4r

from p4fabric_engine.p4runtime.bytestrings import encode
from p4fabric_engine.p4runtime.errors import (
    exhausted,
    failed_precondition,
    invalid,
    unimplemented,
)
from p4fabric_engine.p4runtime.ports import decode_port, switch_port
from p4fabric_engine.p4runtime.schema import ProfileSchema
from p4fabric_engine.p4runtime.store import (
    DELETE,
    INSERT,
    MODIFY,
    Change,
    Objects,
    as_updates,
    check_presence,
    select_ids,
)
from p4fabric_engine.switch.action_profiles import Group, Member
from p4fabric_engine.switch.switch import Switch

Weighted: TypeAlias = p4r.ActionProfileGroup.Member | p4r.ActionProfileAction

# A group stores a member once for each unit of its weight.
MAX_GROUP_WEIGHT = 1 << 16


class Profile:
    """It is programmed with members and groups, or in one shot, but never both ways at once."""

    def __init__(self, schema: ProfileSchema, switch: Switch) -> None:
        self._schema, self._info, self._switch = schema, schema.info, switch
        self._id, self._name = self._info.preamble.id, self._info.preamble.name
        self._member_kind, self._group_kind = f"{self._name} member", f"{self._name} group"
        self._members: dict[int, Member] = {}
        self._groups: dict[int, tuple[Group, p4r.ActionProfileGroup]] = {}
        # How many groups and entries point at each.
        self._member_users = Counter[int]()
        self._group_users = Counter[int]()
        self._one_shots = 0

    def write_member(self, change: Change, message: p4r.ActionProfileMember) -> None:
        key = message.member_id
        self._require_no_one_shots()
        check_presence(change, key, self._members, self._member_kind)
        if change == DELETE:
            if self._member_users[key]:
                raise failed_precondition(f"{self._member_kind} {key} is in use")
            del self._members[key]
            return
        call = self._schema.actions.decode(message.action)
        if change == MODIFY:
            self._members[key].set_call(call)
        elif len(self._members) >= self._info.size:
            raise exhausted(f"{self._name} holds at most {self._info.size} members")
        else:
            self._members[key] = Member(self._schema.specs, call)

    def read_members(self, member_id: int) -> Iterator[p4r.Entity]:
        for key in select_ids(member_id, self._members, self._member_kind):
            message = p4r.ActionProfileMember(action_profile_id=self._id, member_id=key)
            self._schema.actions.encode(self._members[key].call, message.action)
            yield p4r.Entity(action_profile_member=message)

    def write_group(self, change: Change, message: p4r.ActionProfileGroup) -> None:
        key = message.group_id
        self._require_selector()
        self._require_no_one_shots()
        check_presence(change, key, self._groups, self._group_kind)
        group, former = self._groups.get(key) or (Group(), p4r.ActionProfileGroup())
        if change == DELETE:
            if self._group_users[key]:
                raise failed_precondition(f"{self._group_kind} {key} is in use")
            del self._groups[key]
        else:
            if change == MODIFY and message.max_size != former.max_size:
                raise invalid(f"the max_size of {self._group_kind} {key} cannot change")
            copy = p4r.ActionProfileGroup()
            copy.CopyFrom(message)
            group.set_members(self._decode_group(copy))
            self._groups[key] = group, copy
            self._member_users.update(member.member_id for member in copy.members)
        self._member_users.subtract(member.member_id for member in former.members)

    def read_groups(self, group_id: int) -> Iterator[p4r.Entity]:
        for key in select_ids(group_id, self._groups, self._group_kind):
            yield p4r.Entity(action_profile_group=self._groups[key][1])

    def resolve(self, action: p4r.TableAction) -> Group:
        """What an entry with this action points at. The message is made canonical."""
        match action.WhichOneof("type"):
            case "action_profile_member_id":
                self._require_no_one_shots()
                return self._member(action.action_profile_member_id)
            case "action_profile_group_id":
                self._require_selector()
                self._require_no_one_shots()
                key = action.action_profile_group_id
                check_presence(MODIFY, key, self._groups, self._group_kind)
                return self._groups[key][0]
            case "action_profile_action_set":
                return Group(self._decode_one_shot(action.action_profile_action_set))
        raise invalid(f"the table takes its actions from {self._name}")

    def count_user(self, action: p4r.TableAction, step: int) -> None:
        """An entry starts (1) or ceases (-1) to have this action."""
        if action.action_profile_member_id:
            self._member_users[action.action_profile_member_id] += step
        elif action.action_profile_group_id:
            self._group_users[action.action_profile_group_id] += step
        else:
            self._one_shots += step

    def _member(self, key: int) -> Member:
        check_presence(MODIFY, key, self._members, self._member_kind)
        return self._members[key]

    def _decode_group(self, group: p4r.ActionProfileGroup) -> list[Member]:
        allowed = self._info.max_group_size
        if group.max_size < 0 or 0 < allowed < group.max_size:
            raise invalid(f"{group.max_size} is no max_size for a group of {self._name}")
        if group.max_size > MAX_GROUP_WEIGHT:
            raise exhausted(f"max_size is at most {MAX_GROUP_WEIGHT}")
        ids = [member.member_id for member in group.members]
        if len(set(ids)) < len(ids):
            raise invalid("a member is listed twice, where it should have a weight")
        members = [self._member(key) for key in ids]
        if 0 < (limit := group.max_size or allowed) < self._size(group.members):
            raise exhausted(f"the group is larger than its limit, {limit}")
        return self._weigh(members, group.members)

    def _decode_one_shot(self, message: p4r.ActionProfileActionSet) -> list[Member]:
        self._require_selector()
        if self._members or self._groups:
            raise invalid(f"{self._name} has members or groups, so it takes no one-shot sets")
        if message.action_selection_mode == message.RANDOM or message.size_semantics:
            raise unimplemented("the selector alone decides how a set is chosen from and sized")
        given, actions = message.action_profile_actions, self._schema.actions
        if 0 < self._info.max_group_size < self._size(given):
            raise invalid(f"the set is larger than max_group_size, {self._info.max_group_size}")
        members = [Member(self._schema.specs, actions.decode(each.action)) for each in given]
        for member, each in zip(members, given, strict=True):
            each.action.Clear()
            actions.encode(member.call, each.action)
        return self._weigh(members, given)

    def _size(self, given: Sequence[Weighted]) -> int:
        if self._info.HasField("sum_of_members"):
            return len(given)
        return sum(each.weight or 1 for each in given)

    def _weigh(self, members: list[Member], given: Sequence[Weighted]) -> list[Member]:
        heaviest = self._info.sum_of_members.max_member_weight
        for each in given:
            if self._info.weights_disallowed:
                if each.weight:
                    raise invalid(f"{self._name} takes no weights")
            elif each.weight <= 0 or 0 < heaviest < each.weight:
                raise invalid(f"{each.weight} is no weight for a member of {self._name}")
            if each.watch_port:
                port = decode_port(each.watch_port)
                switch_port(port, self._switch)
                each.watch_port = encode(port)
        weights = [each.weight or 1 for each in given]
        if sum(weights) > MAX_GROUP_WEIGHT:
            raise exhausted(f"a group's weights add up to at most {MAX_GROUP_WEIGHT}")
        return [m for m, weight in zip(members, weights, strict=True) for _ in range(weight)]

    def _require_selector(self) -> None:
        if not self._info.with_selector:
            raise invalid(f"{self._name} has no selector, so it has no groups")

    def _require_no_one_shots(self) -> None:
        if self._one_shots:
            raise invalid(f"{self._name} has one-shot sets, so it takes no members or groups")


class Members:
    def __init__(self, profiles: Objects[Profile]) -> None:
        self._profiles = profiles

    def write(self, change: Change, message: p4r.ActionProfileMember) -> None:
        self._profiles[message.action_profile_id].write_member(change, message)

    def read(self, query: p4r.ActionProfileMember) -> Iterator[p4r.Entity]:
        for _, profile in self._profiles.select(query.action_profile_id):
            yield from profile.read_members(query.member_id)

    def changes(self) -> Iterator[p4r.Update]:
        return as_updates(INSERT, self.read(p4r.ActionProfileMember()))


class Groups:
    def __init__(self, profiles: Objects[Profile]) -> None:
        self._profiles = profiles

    def write(self, change: Change, message: p4r.ActionProfileGroup) -> None:
        self._profiles[message.action_profile_id].write_group(change, message)

    def read(self, query: p4r.ActionProfileGroup) -> Iterator[p4r.Entity]:
        for _, profile in self._profiles.select(query.action_profile_id):
            yield from profile.read_groups(query.group_id)

    def changes(self) -> Iterator[p4r.Update]:
        return as_updates(INSERT, self.read(p4r.ActionProfileGroup()))
