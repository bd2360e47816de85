"""An action with its arguments, and its form in the memory that compiled code reads."""

from collections.abc import Iterable
from typing import NamedTuple

from p4fabric_engine.program.model import ActionSpec, word_count
from p4fabric_engine.program.records import WORD_BYTES


class ActionCall(NamedTuple):
    name: str
    arguments: tuple[int, ...] = ()


def as_words(value: int, bits: int) -> bytes:
    return value.to_bytes(WORD_BYTES * word_count(bits), "little")


def encode_call(action: ActionSpec, arguments: Iterable[int]) -> bytes:
    words = [as_words(action.code, 64)]
    for value, width, name in zip(arguments, action.widths, action.parameters, strict=True):
        if not 0 <= value < 1 << width:
            raise ValueError(f"{action.name}: {name} = {value} does not fit in {width} bits")
        words.append(as_words(value, width))
    return b"".join(words)
