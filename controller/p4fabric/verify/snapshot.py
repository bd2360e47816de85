"""The entries that decide where packets go, as read from the switches at one time."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from finsy.proto import p4r

from p4fabric.acl import AclRule
from p4fabric.connection import RequestRefusedError, SwitchUnreachableError
from p4fabric.entries import Match, Prefix, Ternary
from p4fabric.p4runtime import Client
from p4fabric.pipeline import Pipeline
from p4fabric.reconcile import match_by_name, queries
from p4fabric.topology import Topology

TABLES = (
    *("acl.rules", "routing.routes", "routing.buckets", "faults.destinations"),
    *("balancer.mode", "detail.orders", "conga.leaves", "conga.uplinks"),
    *("presto.mode", "presto.host_ports", "presto.destinations", "presto.schedules"),
    "presto.labels",
    *("blink.mode", "blink.paths", "blink.backups"),
    "bounce.mode",
    *("foreign_tags", "telemetry.loss_radar.mode", "int_guard.trusted", "int_ingress.mode"),
)


@dataclass(frozen=True)
class Row:
    """Each field has a value and a mask. Of two rows that match, the higher rank wins."""

    action: str
    params: Mapping[str, int] = field(default_factory=dict)
    match: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    rank: int = 0


Tables = Mapping[str, Sequence[Row]]
DEFAULT_RANK = -1


@dataclass(frozen=True)
class Snapshot:
    """`acl` is the one that is meant. A switch that did not answer is not among `switches`."""

    topology: Topology
    acl: tuple[AclRule, ...]
    switches: Mapping[str, Tables]


def is_on(tables: Tables, mode: str) -> bool:
    return any(row.action != "off" for row in tables.get(mode, ()))


async def take_snapshot(
    topology: Topology, acl: Sequence[AclRule], clients: Mapping[str, Client]
) -> Snapshot:
    """It only reads, which a switch allows to a client that is not its primary."""
    found: dict[str, Tables] = {}

    async def read(name: str, client: Client) -> None:
        with suppress(SwitchUnreachableError, RequestRefusedError):
            found[name] = await read_tables(client, TABLES)

    await asyncio.gather(*(read(name, client) for name, client in clients.items()))
    return Snapshot(topology, tuple(acl), {name: found[name] for name in clients if name in found})


async def read_tables(client: Client, wanted: Sequence[str]) -> Tables:
    pipeline = client.pipeline
    names = {pipeline.id_of("tables", n): n for n in wanted if pipeline.has("tables", n)}
    tables: dict[str, list[Row]] = {}
    for held in await client.read_entries(queries(pipeline, names)):
        if held.action.action.action_id:
            tables.setdefault(names[held.table_id], []).append(_row(pipeline, held))
    return tables


def _row(pipeline: Pipeline, held: p4r.TableEntry) -> Row:
    widths = {each.name: each.bitwidth for each in pipeline.tables[held.table_id].match_fields}
    given = match_by_name(pipeline, held)
    lengths = sum(value.length for value in given.values() if isinstance(value, Prefix))
    return Row(
        *pipeline.call_by_name(held.action.action),
        match={name: _ternary(value, widths[name]) for name, value in given.items()},
        rank=DEFAULT_RANK if held.is_default_action else held.priority + lengths,
    )


def _ternary(value: Match, width: int) -> tuple[int, int]:
    if isinstance(value, Ternary):
        return value.value, value.mask
    if isinstance(value, Prefix):
        return value.value, (1 << width) - (1 << width - value.length)
    assert isinstance(value, int), "none of these tables matches a range"
    return value, (1 << width) - 1
