"""Reads YAML and JSON within the limits of size and depth, and explains what cannot be read."""

import json
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.cyaml import CParser  # type: ignore[attr-defined]
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from p4fabric.units import format_size
from p4fabric_lab.inputs.place import Keys, Place
from p4fabric_lab.limits import MAX_NESTING, MAX_YAML_BYTES, MAX_YAML_VALUES

_LARGE_YAML_BYTES = 20_000
# Text from a web page has these, which look like indentation or like the space after a key.
_HARD_SPACE = re.compile(r"^(?: *-?|[^#\n'\"]*:)\xa0", re.MULTILINE)
_TOO_DEEP = f"it is nested too deeply: the limit is {MAX_NESTING} levels"


def parse_json(text: str, path: Path) -> Any:
    def refuse_duplicates(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise Place.of(path).error(f"the key {key!r} appears twice")
        return mapping

    try:
        return _check_nesting(json.loads(text, object_pairs_hook=refuse_duplicates))
    except json.JSONDecodeError as error:
        raise Place.of(path, error.lineno).error(_explain_json(error)) from None
    except RecursionError:
        raise Place.of(path).error(_TOO_DEEP) from None
    except ValueError as error:
        raise Place.of(path).error(f"invalid JSON: {error}") from None


def _explain_json(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :].rstrip()
    if not rest or error.msg.startswith("Unterminated"):
        return f"invalid JSON: {error.msg}; is the file cut short?"
    if before.endswith(",") and rest[0] in "]}":
        return f"invalid JSON: remove the comma before {rest[0]}"
    if rest[0] in "/#":
        return "invalid JSON: it cannot hold comments"
    return f"invalid JSON: {error.msg}"


def parse_yaml(text: str, source: str) -> tuple[Any, Node | None]:
    whole = Place.of(source)
    if len(text) > MAX_YAML_BYTES:
        limit = format_size(MAX_YAML_BYTES)
        raise whole.error(f"YAML is limited to {limit}; write a larger file as JSON")
    try:
        with warnings.catch_warnings(action="ignore"):
            yaml = _loader()
            root = _compose(yaml, text)
            if root is None:
                return None, None
            if _count_values(root, {}) > MAX_YAML_VALUES:
                raise whole.error(f"its aliases expand to over {MAX_YAML_VALUES:,} values")
            return _check_nesting(yaml.constructor.construct_document(root)), root
    except MaxDepthExceededError:
        raise whole.error(_TOO_DEEP) from None
    except MarkedYAMLError as error:
        line = (error.problem_mark or error.context_mark).line + 1
        cause = _explain_yaml(error)
        if found := _HARD_SPACE.search(text):
            line = text.count("\n", 0, found.end()) + 1
            cause = "invalid YAML: this line has a no-break space; type a plain one"
        raise Place.of(source, line).error(cause) from None
    except RecursionError:
        raise whole.error(f"{_TOO_DEEP}; or an alias contains itself") from None
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:
        # The library lets Python's own errors through, for values such as the date 2024-13-01.
        raise whole.error(f"invalid YAML: {str(error).splitlines()[0]}") from None


def _loader() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_NESTING + 1  # which counts a plain value too, but not what an alias holds
    return yaml


class _QuickComposer(Composer):
    """Takes its events from libyaml. That library's own composer has no limit of depth."""

    parser: Any = None
    resolver: Any = None

    def __init__(self, yaml: YAML, text: str) -> None:
        super().__init__(yaml)
        self.parser, self.resolver = CParser(text), yaml.resolver


def _compose(yaml: YAML, text: str) -> Any:
    """libyaml is six times as quick, but lacks some of YAML 1.2, and explains itself less well."""
    if len(text) > _LARGE_YAML_BYTES and "%YAML" not in text:
        with suppress(YAMLError):
            return _QuickComposer(_loader(), text).get_single_node()
    return yaml.compose(text)


def _check_nesting(value: Any) -> Any:
    """It fails as the parsers do at a far greater depth."""
    level: list[Any] = [[value]]
    for _ in range(MAX_NESTING + 1):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
    if level:
        raise RecursionError
    return value


def _explain_yaml(error: MarkedYAMLError) -> str:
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


def line_of(node: Node | None, keys: Keys) -> int:
    """The line of the deepest of `keys` that the file has."""
    line = 0
    for key in keys:
        found = []
        if isinstance(node, MappingNode):
            found = [pair for pair in node.value if str(pair[0].value) == str(key)]
        elif isinstance(node, SequenceNode) and str(key).isdecimal():
            found = [(child, child) for child in node.value[int(key) : int(key) + 1]]
        if not found:
            break
        marked, node = found[-1]
        line = marked.start_mark.line
    return line + 1
