"""The topology in tiers, with marks on its links and nodes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean

from p4fabric.topology import Topology
from p4fabric_lab.results.parts import Figure

_MAX_HOSTS_DRAWN = 1024
_MAX_LINKS_DRAWN = 3000
_MAX_LABELS_IN_TIER = 24
_MAX_BADGE_CHARACTERS_IN_TIER = 72
_SWITCH_COLOUR = "#1f3557"

CAUSE_COLOURS = {
    "congestion": "#0072b2",
    "blackhole": "#1b1b1b",
    "random": "#d55e00",
    "loop": "#cc79a7",
    "unknown": "#009e73",
}

Position = tuple[float, float]


@dataclass(frozen=True)
class Mark:
    """`place` is a node, or a link written a->b."""

    place: str
    text: str

    @property
    def nodes(self) -> list[str]:
        return self.place.split("->")


@dataclass(frozen=True)
class Overlay:
    """Marks that look alike. `width` is in pixels, of a line or of the rim around a node."""

    name: str
    marks: Sequence[Mark]
    colour: str
    width: float
    dash: str = "solid"


def tiers(topology: Topology) -> list[list[str]]:
    """Nodes by their distance from the nearest host, each placed over the nodes below it."""
    uplinks = [topology.uplink(host.name) for host in topology.hosts]
    leaves = {leaf: order for order, leaf in enumerate(dict.fromkeys(p.peer for p in uplinks))}
    layers = [[port.node for port in sorted(uplinks, key=lambda port: leaves[port.peer])]]
    placed = set(layers[0])
    declared = {switch: order for order, switch in enumerate(topology.switches)}
    while len(placed) < len(topology.ports):
        below: dict[str, list[int]] = {}
        for order, node in enumerate(layers[-1]):
            for port in topology.ports[node].values():
                if port.peer not in placed:
                    below.setdefault(port.peer, []).append(order)
        layers.append(sorted(below, key=lambda node: (fmean(below[node]), declared[node])))
        placed.update(below)
    return layers


def topology_map(topology: Topology, overlays: Iterable[Overlay]) -> Figure:
    """Each overlay is drawn over those before it."""
    layers = tiers(topology)
    positions = {
        node: (round((order + 0.5) / len(layer), 5), float(height))
        for height, layer in enumerate(layers)
        for order, node in enumerate(layer)
    }
    shows_hosts = len(topology.hosts) <= _MAX_HOSTS_DRAWN
    hidden = () if shows_hosts else topology.host_by_name
    links = [
        (k.node, k.peer) for k in topology.links if k.node not in hidden and k.peer not in hidden
    ]
    is_sampled = len(links) > _MAX_LINKS_DRAWN
    if is_sampled:
        links = Random(0).sample(links, _MAX_LINKS_DRAWN)
    has_badges = all(len("  ".join(tier)) <= _MAX_BADGE_CHARACTERS_IN_TIER for tier in layers[1:])
    size = 32 if has_badges else 16 if max(map(len, layers[1:])) <= _MAX_LABELS_IN_TIER else 6
    badges = [_badge(node, positions[node]) for node in topology.switches] if has_badges else []
    marked = [_mark(overlay, positions, size) for overlay in overlays]
    ys = [y for ends in links for _, y in _route(ends, positions)]
    left_out = [
        text
        for text, applies in (("hosts", not shows_hosts), ("some links", is_sampled))
        if applies
    ]
    return {
        "data": [
            _lines(links, positions)
            | {"line": {"color": "#d9dfe7", "width": 1}, "showlegend": False},
            *(trace for link_traces, _ in marked for trace in link_traces),
            *(trace for _, node_traces in marked for trace in node_traces),
            *(
                _nodes(layer, positions, topology, size)
                for layer in layers[0 if shows_hosts else 1 : 1 if has_badges else None]
            ),
        ],
        "layout": {
            "height": min(900, 110 + 95 * len(layers)),
            "margin": {"l": 10, "r": 10, "t": 30, "b": 25},
            "xaxis": {"visible": False, "range": [0, 1]},
            "yaxis": {"visible": False, "range": [-0.3, max(ys, default=0) + 0.3]},
            "legend": {"orientation": "h", "y": 1.0, "yanchor": "bottom"},
            "hovermode": "closest",
            "annotations": badges
            + [
                {"text": f"Not drawn: {' and '.join(left_out)}.", "showarrow": False}
                | {"xref": "paper", "yref": "paper", "x": 1, "y": 0, "yanchor": "top"}
            ]
            * bool(left_out),
        },
    }


def _badge(switch: str, position: Position) -> Figure:
    return {
        "x": position[0],
        "y": position[1],
        "text": switch,
        "showarrow": False,
        "bgcolor": _SWITCH_COLOUR,
        "borderpad": 4,
        "font": {"color": "#fff", "size": 11},
    }


def _route(ends: Collection[str], positions: Mapping[str, Position]) -> list[Position]:
    """From end to end by the middle, which is raised within a tier to clear the nodes between."""
    (x1, y1), (x2, y2) = (positions[node] for node in ends)
    rise = 0.15 + 0.4 * abs(x2 - x1) if y1 == y2 else 0
    return [(x1, y1), (round((x1 + x2) / 2, 5), (y1 + y2) / 2 + rise), (x2, y2)]


def _points(points: Collection[tuple[float | None, float | None]]) -> Figure:
    return {"x": [x for x, _ in points], "y": [y for _, y in points]}


def _lines(links: Iterable[Collection[str]], positions: Mapping[str, Position]) -> Figure:
    points = [point for ends in links for point in (*_route(ends, positions), (None, None))]
    return _points(points) | {"mode": "lines", "hoverinfo": "skip"}


def _nodes(
    layer: list[str], positions: Mapping[str, Position], topology: Topology, size: int
) -> Figure:
    hosts = topology.host_by_name
    is_hosts, is_labelled = layer[0] in hosts, len(layer) <= _MAX_LABELS_IN_TIER
    return _points([positions[node] for node in layer]) | {
        "mode": "markers+text" if is_labelled else "markers",
        "text": layer,
        "textposition": "bottom center" if is_hosts else "top center",
        "textfont": {"size": 11},
        "hovertext": [f"{node} {hosts[node].ip}" for node in layer] if is_hosts else layer,
        "hoverinfo": "text",
        "marker": {"color": "#8494a7", "size": 9 if is_labelled else 4}
        if is_hosts
        else {"color": _SWITCH_COLOUR, "size": size, "symbol": "square"},
        "cliponaxis": False,
        "showlegend": False,
    }


def _mark(
    overlay: Overlay, positions: Mapping[str, Position], node_size: int
) -> tuple[list[Figure], list[Figure]]:
    """The traces that mark links, and those that mark nodes."""
    name, colour, width = overlay.name, overlay.colour, overlay.width
    size = node_size + 2 * width + 8
    texts: dict[tuple[str, ...], list[str]] = {}
    for mark in overlay.marks:
        if all(node in positions for node in mark.nodes):
            texts.setdefault(tuple(sorted(mark.nodes)), []).append(f"{mark.place}: {mark.text}")
    links = [ends for ends in texts if len(ends) == 2][:_MAX_LINKS_DRAWN]
    nodes = [ends for ends in texts if len(ends) == 1]

    def labels(places: Iterable[tuple[str, ...]]) -> Figure:
        hover = ["<br>".join([name, *texts[place][:6]]) for place in places]
        return {"mode": "markers", "hovertext": hover, "hoverinfo": "text"}

    link_traces = [
        _lines(links, positions)
        | {"name": name, "line": {"color": colour, "width": width, "dash": overlay.dash}},
        _points([_route(ends, positions)[1] for ends in links])
        | labels(links)
        | {"marker": {"color": colour, "size": width + 2, "opacity": 0}, "showlegend": False},
    ]
    node_trace = (
        _points([positions[node] for (node,) in nodes])
        | labels(nodes)
        | {"name": f"{name}: switch" if links else name, "marker": {"color": colour, "size": size}}
    )
    return link_traces if links else [], [node_trace] if nodes else []
