"""A topology in any of its forms: inline or in a file, generated, explicit, or another tool's."""

from pathlib import Path

from p4fabric.settings import Settings
from p4fabric.topology import Topology
from p4fabric_lab.errors import suggest
from p4fabric_lab.faults import RandomDrop
from p4fabric_lab.inputs.cabling import Cabling, check_size
from p4fabric_lab.inputs.document import parse_document
from p4fabric_lab.inputs.fields import Delay, Ends, Name, Rate, validate, validate_one_of
from p4fabric_lab.inputs.generators import GENERATORS
from p4fabric_lab.inputs.hpcc_topology import read_hpcc_topology
from p4fabric_lab.inputs.place import Place, read_text
from p4fabric_lab.inputs.rows import Rows
from p4fabric_lab.inputs.tutorial_topology import read_tutorial_topology
from p4fabric_lab.limits import MAX_SWITCHES

DOCUMENT_SUFFIXES = ".yaml", ".yml", ".json"


class _Link(Settings):
    ends: Ends
    rate: Rate
    delay: Delay


class _Graph(Settings):
    hosts: list[Name]
    switches: list[Name]
    links: list[_Link]
    domains: dict[Name, list[Name]] | None = None


def load_topology(
    value: object, folder: Path, place: Place, notes: list[str], max_switches: int = MAX_SWITCHES
) -> tuple[Topology, list[RandomDrop]]:
    """Also returns the faults that a topology file may hold, as error rates of its links."""
    if isinstance(value, str):
        path = folder / value
        text = read_text(path, place)
        if path.suffix.lower() not in DOCUMENT_SUFFIXES:
            return read_hpcc_topology(Rows(text, path), notes)
        document = parse_document(text, path)
        value, place = document.value, document.place
    return _build(value, place, max_switches), []


def _build(value: object, place: Place, max_switches: int) -> Topology:
    if not isinstance(value, dict) or not value:
        raise place.error(
            f"expected a topology: {', '.join(GENERATORS)}, or hosts, switches, links"
        )
    if value.keys() & GENERATORS.keys():
        generator, place = validate_one_of(GENERATORS, value, place)
        return generator.build(place, max_switches)
    if not value.keys() & _Graph.model_fields.keys():
        key = str(next(iter(value)))
        raise place.at(key).error(
            f"unknown key; {suggest(key, [*GENERATORS, *_Graph.model_fields])}"
        )
    if isinstance(value.get("hosts"), dict):
        return read_tutorial_topology(value, place)
    return _build_graph(validate(_Graph, value, place), place)


def _build_graph(graph: _Graph, place: Place) -> Topology:
    check_size(len(graph.hosts), len(graph.switches), len(graph.links), place)
    cabling = Cabling()
    for index, name in enumerate(graph.hosts):
        cabling.add_host(name, place.at("hosts", index))
    for index, name in enumerate(graph.switches):
        cabling.add_switch(name, place.at("switches", index))
    for index, link in enumerate(graph.links):
        node, peer = link.ends
        cabling.add_link((node, peer), link.rate, link.delay, place.at("links", index))
    for name, members in (graph.domains or {}).items():
        cabling.add_domain(name, members, place.at("domains", name))
    return cabling.finish()
