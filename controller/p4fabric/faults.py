"""How an experiment breaks a switch's tables. The controller never does any of this."""

from collections.abc import Iterable
from ipaddress import IPv4Address

from finsy.proto import p4r

from p4fabric.entries import Entry, entry
from p4fabric.pipeline import Change, fabric_pipeline

_TABLE = "faults.destinations"


def black_hole_entry(dst: IPv4Address) -> Entry:
    return entry(_TABLE, {"dst": int(dst)}, "swallow")


def misroute_entry(dst: IPv4Address, port: int) -> Entry:
    return entry(_TABLE, {"dst": int(dst)}, "misroute", port=port)


def updates_between(before: Iterable[Entry], after: Iterable[Entry]) -> list[p4r.Update]:
    """Of entries with one key, the last counts."""
    old, new = ({each.key: each for each in entries} for entries in (before, after))
    changes: list[tuple[Change, Entry]] = [
        ("DELETE", each) for key, each in old.items() if key not in new
    ]
    changes += [
        ("MODIFY" if key in old else "INSERT", each)
        for key, each in new.items()
        if old.get(key) != each
    ]
    return [fabric_pipeline().update(*change) for change in changes]
