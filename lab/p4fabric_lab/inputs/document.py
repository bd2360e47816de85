"""YAML and JSON as plain values that remember their lines, and `--set` on top of them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml.nodes import SequenceNode

from p4fabric_lab.inputs.place import Keys, Place
from p4fabric_lab.inputs.syntax import line_of, parse_json, parse_yaml


@dataclass(frozen=True)
class Document:
    value: Any
    place: Place


def parse_document(text: str, path: Path) -> Document:
    if not text.strip():
        raise Place.of(path).error("the file is empty")
    if path.suffix.lower() == ".json":
        return Document(parse_json(text, path), Place.of(path))
    value, root = parse_yaml(text, str(path))
    return Document(value, Place(lambda keys: f"{path}:{line_of(root, keys)}"))


def override(document: Document, assignment: str) -> Document:
    """Applies one KEY=VALUE. A null removes the key, and the index past a list's end appends."""
    option = f"--set {assignment}"
    dotted, _, text = assignment.partition("=")
    names = dotted.strip().split(".")
    if not text.strip() or not all(names):
        raise Place.of(option).error(
            "write KEY=VALUE, such as seed=2 or faults.0.random_drop.at=1ms"
        )
    new_value, _ = parse_yaml(text, option)
    added: list[str] = []

    def assign(parent: object, depth: int) -> object:
        if depth == len(names):
            return new_value
        name, parent_name = names[depth], ".".join(names[:depth]) or "the scenario"
        removes = new_value is None and depth == len(names) - 1
        if parent is None:
            parent = [] if name.isdecimal() else {}
        # Containers are copied, as a YAML alias may share them with another part of the file.
        if isinstance(parent, list):
            if not name.isdecimal() or int(name) > len(parent):
                cause = f"{parent_name} is a list; index it with a number from 0 to {len(parent)}"
                raise Place.of(option).error(cause)
            index = int(name)
            old = parent[index] if index < len(parent) else None
            middle = [] if removes else [assign(old, depth + 1)]
            return [*parent[:index], *middle, *parent[index + 1 :]]
        if names[:depth] == ["transport"] and isinstance(parent, str):
            parent = {"kind": parent}
        if not isinstance(parent, dict):
            raise Place.of(option).error(f"{parent_name} is {parent!r}, which has no keys to set")
        if removes:
            return {key: value for key, value in parent.items() if key != name}
        if name not in parent and not added:
            added.extend(names[: depth + 1])
        return {**parent, name: assign(parent.get(name), depth + 1)}

    value = assign(document.value, 0)
    changed = added or names

    def origin(keys: Keys) -> str:
        is_changed = [str(key) for key in keys[: len(changed)]] == changed
        return option if is_changed else document.place.origin(keys)

    return Document(value, Place(origin))


def split_values(text: str, option: str) -> list[str]:
    """The text of each of A,B, where a comma inside brackets or quotes does not count."""
    listed = f"[{text}]"
    _, root = parse_yaml(listed, option)
    if not isinstance(root, SequenceNode):
        return []
    return [listed[node.start_mark.index : node.end_mark.index] for node in root.value]
