"""What the stores of all kinds of entity have in common."""

from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, Protocol, TypeAlias, TypeVar

from finsy.proto import p4r

from p4fabric_engine.p4runtime.errors import already_exists, invalid, not_found, out_of_range

T = TypeVar("T")

Change: TypeAlias = p4r.Update.Type.ValueType
INSERT, MODIFY, DELETE = p4r.Update.INSERT, p4r.Update.MODIFY, p4r.Update.DELETE
# Sends a message to the primary clients, and says whether there was one.
Notify: TypeAlias = Callable[[p4r.StreamMessageResponse], bool]


class Store(Protocol):
    def write(self, change: Change, message: Any, /) -> None:
        """Check everything first, so that a refused update changes nothing."""

    def read(self, query: Any, /) -> Iterator[p4r.Entity]: ...

    def changes(self) -> Iterator[p4r.Update]:
        """Updates that bring a program, just loaded, to the state of this store."""


class Objects(dict[int, T]):
    """A program's objects of one kind, by their ids in P4Info."""

    def __init__(self, kind: str, items: Iterable[tuple[int, T]]) -> None:
        super().__init__(items)
        self._kind = kind

    def __missing__(self, object_id: int) -> T:
        raise invalid(f"the pipeline has no {self._kind} with the id {object_id}")

    def select(self, object_id: int) -> Iterable[tuple[int, T]]:
        """In a read, the id 0 stands for all."""
        return [(object_id, self[object_id])] if object_id else self.items()


def as_updates(change: Change, entities: Iterable[p4r.Entity]) -> Iterator[p4r.Update]:
    return (p4r.Update(type=change, entity=entity) for entity in entities)


def require_modify(change: Change, kind: str) -> None:
    if change != MODIFY:
        raise invalid(f"a {kind} can be modified, but not inserted or deleted")


def check_presence(change: Change, key: int, present: Container[int], kind: str) -> None:
    """For entities whose ids the client chooses."""
    if not key:
        raise invalid(f"0 is not the id of a {kind}")
    if change == INSERT and key in present:
        raise already_exists(f"{kind} {key} exists already")
    if change != INSERT and key not in present:
        raise not_found(f"there is no {kind} {key}")


def select_ids(key: int, present: dict[int, Any], kind: str) -> list[int]:
    if key:
        check_presence(MODIFY, key, present, kind)
    return [key] if key else list(present)


def select_indexes(
    message: p4r.CounterEntry | p4r.MeterEntry | p4r.RegisterEntry, size: int
) -> range:
    """Without an index, a message is about every cell."""
    if not message.HasField("index"):
        return range(size)
    index = message.index.index
    if index < 0:
        raise invalid(f"the index {index} is negative")
    if index >= size:
        raise out_of_range(f"the index {index} is not below the array's size, {size}")
    return range(index, index + 1)
