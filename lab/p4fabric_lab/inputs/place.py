"""Where in users' input a value was written, so that a refusal can point at it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from p4fabric.units import format_size
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.limits import MAX_FILE_BYTES

Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class Place:
    """`origin` tells where the value at `keys` came from: a file and line, or an option."""

    origin: Callable[[Keys], str]
    keys: Keys = ()

    @staticmethod
    def of(source: str | Path, line: int | None = None) -> "Place":
        return Place(lambda _: f"{source}:{line}" if line else str(source))

    def at(self, *keys: str | int) -> "Place":
        return Place(self.origin, (*self.keys, *keys))

    def says(self, message: str) -> str:
        dotted = ".".join(map(str, self.keys))
        return ": ".join(filter(None, (self.origin(self.keys), dotted, message)))

    def error(self, cause: str) -> BadInputError:
        return BadInputError(self.says(cause))


def read_text(path: Path, named_at: Place) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise named_at.error(f"cannot read {path}: {reason}") from None
    if len(content) > MAX_FILE_BYTES:
        raise Place.of(path).error(f"the file is over the limit of {format_size(MAX_FILE_BYTES)}")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Place.of(path, line).error("this is not UTF-8 text; save the file as UTF-8") from None
