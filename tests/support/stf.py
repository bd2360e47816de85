"""Runs a packet test in p4c's STF format on the engine."""

import re
from collections import defaultdict

from p4fabric_engine.switch.calls import ActionCall
from p4fabric_engine.switch.tables import Masked, Range, exactly, prefix_mask
from support.bench import Bench


def _resolve(name, candidates):
    """STF lets a name drop its leading parts, and writes `stack[0]` as `stack$0`."""
    name = re.sub(r"\$(\d+)", r"[\1]", name)
    found = [each for each in candidates if each == name]
    found = found or [each for each in candidates if f".{each}".endswith(f".{name}")]
    found = found or [each for each in candidates if name.endswith(f".{each}")]
    assert len(found) == 1, f"{name} could be any of {found or list(candidates)}"
    return found[0]


def _field_match(key, text):
    if text is None:
        return Range(0, (1 << key.width) - 1) if key.match == "range" else Masked(0, 0)
    if key.match == "range":
        low, _, high = text.partition("->")
        return Range(int(low, 0), int(high or low, 0))
    text, _, length = text.partition("/")
    text, _, written_mask = text.partition("&&&")
    mask = prefix_mask(int(length), key.width) if length else exactly(0, key.width).mask
    if written_mask:
        mask = int(written_mask, 0)
    if "*" in text:
        digit = "f" if text.startswith("0x") else "1"
        mask &= ~int(text[:2] + re.sub("[^*]", "0", text[2:]).replace("*", digit), 0)
    return Masked(int(text.replace("*", "0"), 0) & mask, mask)


def _call(table, text):
    name, written = re.fullmatch(r"([\w.$]+)\s*\((.*)\)", text.strip()).groups()
    action = table.spec.actions[_resolve(name, table.spec.actions)]
    values = dict(re.findall(r"(\w+)\s*:\s*(\w+)", written))
    return ActionCall(action.name, tuple(int(values[each], 0) for each in action.parameters))


class _Script:
    def __init__(self, config):
        self.bench = Bench(config, ports=range(510))
        self.expected, self.received = defaultdict(list), defaultdict(list)
        self.unchecked_ports = set()
        self._nodes, self._groups = [], {}

    def _table(self, name):
        return self.bench.loaded.table(_resolve(name, self.bench.loaded.program.tables))

    def packet(self, port, *data):
        for out, packet in self.bench.send(bytes.fromhex("".join(data)), int(port)):
            self.received[out].append(packet.hex())

    def expect(self, port, *data):
        if not data:
            self.unchecked_ports.add(int(port))
        self.expected[int(port)].append("".join(data).lower().replace("*", "."))

    def add(self, name, *words):
        table, words = self._table(name), list(words)
        priority = int(words.pop(0)) if words[0].isdigit() else 1
        call_start = next(index for index, word in enumerate(words) if "(" in word)
        names = [key.name for key in table.spec.keys]
        pairs = [word.rsplit(":", 1) for word in words[:call_start]]
        given = {_resolve(key.replace(".valid", ".$valid$"), names): text for key, text in pairs}
        match = tuple(_field_match(key, given.get(key.name)) for key in table.spec.keys)
        call = _call(table, " ".join(words[call_start:]))
        table.insert(match, priority if table.spec.has_priorities else 0, call)

    def setdefault(self, name, *words):
        self._table(name).set_default(_call(self._table(name), " ".join(words)))

    def mirroring_add(self, session, port):
        self.bench.switch.clone_sessions.set(int(session), [(int(port), 0)])

    def mc_mgrp_create(self, group):
        self._groups[group] = []

    def mc_node_create(self, instance, *ports):
        self._nodes.append([(int(port), int(instance)) for port in ports])

    def mc_node_associate(self, group, node):
        self._groups[group] += self._nodes[int(node)]
        self.bench.switch.multicast_groups.set(int(group), self._groups[group])

    def wait(self):
        """Each packet has left before the next is sent."""


def run_stf(config, script):
    """Raises AssertionError where the packets that leave are not those expected."""
    state = _Script(config)
    for line in script.splitlines():
        if words := line.partition("#")[0].split():
            getattr(state, words[0])(*words[1:])
    for port in sorted({*state.expected, *state.received} - state.unchecked_ports):
        expected, received = state.expected[port], state.received[port]
        assert len(received) == len(expected), f"port {port} sent {received}, not {expected}"
        for pattern, packet in zip(expected, received, strict=True):
            assert re.match(pattern, packet), f"port {port} sent {packet}, not {pattern}"
