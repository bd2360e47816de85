"""YAML and JSON as plain values that remember their lines, and `--set` on top of them."""

import json
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from p4fabric.units import format_size
from p4fabric_lab.inputs.place import Keys, Place
from p4fabric_lab.limits import MAX_NESTING, MAX_YAML_BYTES, MAX_YAML_VALUES

_TOO_DEEP = f"it is nested too deeply: the limit is {MAX_NESTING} levels"


@dataclass(frozen=True)
class Document:
    value: Any
    place: Place


def parse_document(text: str, path: Path) -> Document:
    if not text.strip():
        raise Place.of(path).error("the file is empty")
    if path.suffix.lower() == ".json":
        return Document(_parse_json(text, path), Place.of(path))
    value, root = _parse_yaml(text, str(path))
    return Document(value, Place(lambda keys: f"{path}:{_line_of(root, keys)}"))


def override(document: Document, assignment: str) -> Document:
    """Applies one KEY=VALUE. A null removes the key, and the index past a list's end appends."""
    option = f"--set {assignment}"
    dotted, _, text = assignment.partition("=")
    names = dotted.strip().split(".")
    if not text.strip() or not all(names):
        raise Place.of(option).error(
            "write KEY=VALUE, such as seed=2 or faults.0.random_drop.at=1ms"
        )
    new_value, _ = _parse_yaml(text, option)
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
    _, root = _parse_yaml(listed, option)
    if not isinstance(root, SequenceNode):
        return []
    return [listed[node.start_mark.index : node.end_mark.index] for node in root.value]


def _parse_json(text: str, path: Path) -> Any:
    def refuse_duplicates(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise Place.of(path).error(f"the key {key!r} appears twice")
        return mapping

    try:
        return _check_nesting(json.loads(text, object_pairs_hook=refuse_duplicates))
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        hint = "; is the file cut short?" if is_cut else ""
        raise Place.of(path, error.lineno).error(f"invalid JSON: {error.msg}{hint}") from None
    except RecursionError:
        raise Place.of(path).error(_TOO_DEEP) from None
    except ValueError as error:
        raise Place.of(path).error(f"invalid JSON: {error}") from None


def _parse_yaml(text: str, source: str) -> tuple[Any, Node | None]:
    whole = Place.of(source)
    if len(text) > MAX_YAML_BYTES:
        limit = format_size(MAX_YAML_BYTES)
        raise whole.error(f"YAML is limited to {limit}; write a larger file as JSON")
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_NESTING + 1  # which counts a plain value too, but not what an alias holds
    try:
        with warnings.catch_warnings(action="ignore"):
            root = yaml.compose(text)
            if root is None:
                return None, None
            if _count_values(root, {}) > MAX_YAML_VALUES:
                raise whole.error(f"its aliases expand to over {MAX_YAML_VALUES:,} values")
            return _check_nesting(yaml.constructor.construct_document(root)), root
    except MaxDepthExceededError:
        raise whole.error(_TOO_DEEP) from None
    except MarkedYAMLError as error:
        line = (error.problem_mark or error.context_mark).line + 1
        raise Place.of(source, line).error(_explain(error)) from None
    except RecursionError:
        raise whole.error(f"{_TOO_DEEP}; or an alias contains itself") from None
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:
        # The library lets Python's own errors through, for values such as the date 2024-13-01.
        raise whole.error(f"invalid YAML: {str(error).splitlines()[0]}") from None


def _check_nesting(value: Any) -> Any:
    """It fails as the parsers do at a far greater depth."""
    level: list[Any] = [[value]]
    for _ in range(MAX_NESTING + 1):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
    if level:
        raise RecursionError
    return value


def _explain(error: MarkedYAMLError) -> str:
    problem = str(error.problem)
    if isinstance(error, DuplicateKeyError):
        return problem.partition(" with value")[0]
    if "stream end" in problem or "end of stream" in problem:
        return "invalid YAML: it ends inside a bracket or quotation; is it cut short?"
    if "'\\t'" in problem:
        return "invalid YAML: use spaces, not tabs"
    return f"invalid YAML: {', '.join(filter(None, (error.context, problem)))}"


def _count_values(node: Node, counted: dict[int, int]) -> int:
    if id(node) not in counted:
        children = []
        if isinstance(node, MappingNode):
            children = [child for pair in node.value for child in pair]
        elif isinstance(node, SequenceNode):
            children = node.value
        counted[id(node)] = 1 + sum(_count_values(child, counted) for child in children)
    return counted[id(node)]


def _line_of(node: Node | None, keys: Keys) -> int:
    """The line of the deepest of `keys` that the file has."""
    line = 0
    for key in keys:
        children = {}
        if isinstance(node, MappingNode):
            children = {str(name.value): (name, child) for name, child in node.value}
        elif isinstance(node, SequenceNode):
            children = {str(index): (child, child) for index, child in enumerate(node.value)}
        if str(key) not in children:
            break
        marked, node = children[str(key)]
        line = marked.start_mark.line
    return line + 1
