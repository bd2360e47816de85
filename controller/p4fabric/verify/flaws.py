"""What keeps a snapshot from a file from being one that switches could have given."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from p4fabric.acl import FIELD_BITS
from p4fabric.pipeline import Pipeline, fabric_pipeline
from p4fabric.topology import Topology
from p4fabric.verify.snapshot import TABLES, Row, Snapshot


def flaws(snapshot: Snapshot) -> Iterator[str]:
    """Each begins with its place. A name that was passed over could make for a false proof."""
    yield from (f"topology: {each}" for each in _of_topology(snapshot.topology))
    for index, rule in enumerate(snapshot.acl):
        for name, bits in FIELD_BITS.items():
            if isinstance(value := getattr(rule, name), int) and value >> bits:
                yield f"acl.{index}: {name} does not fit in {bits} bits"
    for switch, tables in snapshot.switches.items():
        if switch not in snapshot.topology.switches:
            yield f"switches: the topology has no switch {switch!r}"
        for table, rows in tables.items():
            if table not in TABLES:
                yield f"switches.{switch}: {table!r} is not among {', '.join(TABLES)}"
                continue
            for index, flaw in _of_rows(fabric_pipeline(), table, rows):
                yield f"switches.{switch}.{table}.{index}: {flaw}"


def _of_topology(topology: Topology) -> Iterator[str]:
    nodes = Counter([*(host.name for host in topology.hosts), *topology.switches])
    ends = [end for link in topology.links for end in (link, link.reverse())]
    yield from (
        f"a link ends at {end.node!r}, which is no node" for end in ends if not nodes[end.node]
    )
    ports = Counter(f"port {end.number} of {end.node}" for end in ends)
    for counts in (nodes, ports, Counter(str(host.ip) for host in topology.hosts)):
        yield from (f"{name} is there twice" for name, count in counts.items() if count > 1)
    if not topology.hosts:
        yield "it has no hosts"
    attached = {end.node for end in ends if not end.number and end.peer in topology.switches}
    for host in topology.hosts:
        if host.name not in attached:
            yield f"{host.name} has no link from its port 0 to a switch"


def _of_rows(pipeline: Pipeline, name: str, rows: Iterable[Row]) -> Iterator[tuple[int, str]]:
    table = pipeline.tables[pipeline.id_of("tables", name)]
    fields = {each.name: each.bitwidth for each in table.match_fields}
    exact = [each.name for each in table.match_fields if each.match_type == each.EXACT]
    actions = pipeline.actions_of(table)
    for index, row in enumerate(rows):
        if (params := actions.get(row.action)) is None:
            yield index, f"action: {row.action!r} is not among {', '.join(actions)}"
            continue
        yield from ((index, f"params: {each}") for each in _misfits(row.params, params, params))
        values = {field: value | mask for field, (value, mask) in row.match.items()}
        yield from ((index, f"match: {each}") for each in _misfits(values, fields, exact))


def _misfits(
    given: Mapping[str, int], widths: Mapping[str, int], needed: Iterable[str]
) -> Iterator[str]:
    for name, value in given.items():
        if name not in widths:
            yield f"{name!r} is not among {', '.join(widths) or 'its names, as it has none'}"
        elif value >> widths[name]:
            yield f"{name} does not fit in {widths[name]} bits"
    yield from (f"{name} is missing" for name in needed if name not in given)
