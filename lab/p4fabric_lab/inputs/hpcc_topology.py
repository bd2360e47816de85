"""The HPCC simulator's topology.txt, and PowerTCP's dialect of it. Node 7 is h7 or s7."""

from collections import defaultdict

from p4fabric.settings import Settings
from p4fabric.topology import Port, Topology
from p4fabric_lab.faults import RandomDrop
from p4fabric_lab.inputs.cabling import Cabling, check_size
from p4fabric_lab.inputs.fields import Delay, Fraction, Rate, validate
from p4fabric_lab.inputs.rows import Rows


class _Link(Settings):
    rate: Rate
    delay: Delay
    error_rate: Fraction


def with_rate_unit(rate: str) -> str:
    """ns-3 reads a bare number as bits a second."""
    return f"{rate}bps" if rate[-1].isdecimal() else rate


def node_numbers(topology: Topology) -> dict[str, int]:
    """Those of its topology.txt, if it has one. Otherwise hosts count from 0, then switches."""
    names = [*topology.host_by_name, *topology.switches]
    written = {name: int(name[1:]) for name in names if name[1:].isdecimal()}
    if sorted(written.values()) == list(range(len(names))):
        return written
    return {name: number for number, name in enumerate(names)}


def read_hpcc_topology(rows: Rows, notes: list[str]) -> tuple[Topology, list[RandomDrop]]:
    header = rows.take("its counts of nodes, switches and links")
    if len(header) == 4:
        # PowerTCP adds the number of top-of-rack switches, which the links tell anyway.
        del header[2]
    rows.check_columns(header, "nodes switches links")
    nodes, switches, links = (rows.whole(word, "a count") for word in header)
    header_place = rows.place
    check_size(nodes - switches, switches, links, header_place)

    def node_id(word: str) -> int:
        node = rows.whole(word, "a node")
        if node >= nodes:
            raise rows.place.error(f"unknown node {node}; the file declares nodes 0 to {nodes - 1}")
        return node

    switch_ids = {node_id(word) for word in rows.take("its list of switches")}
    if len(switch_ids) != switches:
        raise rows.place.error(f"expected {switches} different switches, not {len(switch_ids)}")
    names = [f"s{node}" if node in switch_ids else f"h{node}" for node in range(nodes)]
    cabling = Cabling()
    for node, name in enumerate(names):
        (cabling.add_switch if node in switch_ids else cabling.add_host)(name, header_place)

    error_rates = []
    for row in rows.take_declared(links, "links", "node node rate delay error_rate", notes):
        node_word, peer_word, rate, delay, error_rate = row
        rate = with_rate_unit(rate)
        link = validate(_Link, {"rate": rate, "delay": delay, "error_rate": error_rate}, rows.place)
        ends = names[node_id(node_word)], names[node_id(peer_word)]
        cabling.add_link(ends, link.rate, link.delay, rows.place)
        error_rates.append(link.error_rate)

    topology = cabling.finish()
    lossy: dict[float, list[Port]] = defaultdict(list)
    for port, probability in zip(topology.links, error_rates, strict=True):
        if probability:
            lossy[probability] += port, port.reverse()
    return topology, [RandomDrop(tuple(ports), rate) for rate, ports in lossy.items()]
