"""The topology, coloured by each link's load and by what it lost."""

from bisect import bisect_right
from itertools import groupby
from operator import itemgetter

from p4fabric.units import format_rate
from p4fabric_lab.report.topology_map import Mark, Overlay, topology_map
from p4fabric_lab.results.parts import Chart, Part, Section, Tile, counted
from p4fabric_lab.views import Run, Scene

ORDER = 8
TABLES = ("losses",)

_MAPPED_LINKS = 1000
_COLOURED_DIRECTIONS = 200  # more would hide one another
_LOAD_STEPS = (0.01, 0.1, 0.3, 0.6, 0.85)
_LOAD_NAMES = ("load 1-10%", "10-30%", "30-60%", "60-85%", "over 85%")
_LOAD_COLOURS = ("#9ccbea", "#4d9fdb", "#1c62b9", "#40278f", "#a3128c")
_LOSS_COLOUR = "rgba(240, 68, 40, {opacity})"


_RATES = """
    SELECT node, peer, sum(bytes) * 8e9 / sum(until_ns - time_ns) AS rate_bps FROM link_load
    WHERE until_ns > time_ns GROUP BY node, peer HAVING rate_bps > 0 ORDER BY node, peer"""


def view(scene: Scene) -> Section | None:
    has_load = "link_load" in scene.database.names
    loads = _loads(scene) if has_load else []
    losses = _loss_overlays(scene)
    if isinstance(scene, Run) and not (loads or losses):
        return None
    down = Overlay("down", [Mark(place, "down") for place in scene.down], "#e8590c", 4, "dot")
    caption = "Red surrounds a link that lost packets. Hover for details; drag to zoom."
    if has_load:
        caption = f"A link has the colour of its busier direction's mean load. {caption}"
    coloured = _load_overlays(loads[-_COLOURED_DIRECTIONS:])
    overlays = [*losses, *coloured, down]
    if len(loads) > _COLOURED_DIRECTIONS:
        overlays = [*coloured, *losses, down]
        caption = f"Only the busiest links are coloured. {caption}"
    figure = topology_map(scene.topology, overlays)
    parts: list[Part] = [Chart(figure, caption)]
    if loads:
        load, mark = loads[-1]
        parts.append(Tile(f"{load:.0%}", f"load on {mark.place}"))
    return Section("Load and loss", parts, page_only=True)


def _loads(scene: Scene) -> list[tuple[float, Mark]]:
    """Each direction that carried anything, the busiest last."""
    capacity_bps = {
        (port.node, port.peer): port.rate_bps
        for ports in scene.topology.ports.values()
        for port in ports.values()
    }
    loads = []
    for node, peer, rate_bps in (row.values() for row in scene.database.rows(_RATES)):
        if (node, peer) in capacity_bps:
            load = rate_bps / capacity_bps[node, peer]
            loads.append((load, Mark(f"{node}->{peer}", f"{format_rate(rate_bps)}, {load:.1%}")))
    return sorted(loads, key=itemgetter(0))


def _load_overlays(loads: list[tuple[float, Mark]]) -> list[Overlay]:
    steps = {frozenset(mark.nodes): bisect_right(_LOAD_STEPS, load) for load, mark in loads}
    marks: list[list[Mark]] = [[] for _ in range(len(_LOAD_STEPS) + 1)]
    for _, mark in loads:
        marks[steps[frozenset(mark.nodes)]].append(mark)
    return [
        Overlay(name, marks[step], colour, 1 + 0.7 * step)
        for step, (name, colour) in enumerate(zip(_LOAD_NAMES, _LOAD_COLOURS, strict=True), 1)
    ]


def _loss_overlays(scene: Scene) -> list[Overlay]:
    """A halo is the wider and deeper for each power of ten that its link lost."""
    is_blind = isinstance(scene, Run) and scene.experiment.features.loss_radar is None
    rows = scene.database.rows(f"""
        SELECT least(floor(log10(count(*)))::INT, 4) AS power, upstream, downstream,
               count(*) AS packets, string_agg(DISTINCT cause, ', ' ORDER BY cause) AS causes
        FROM {"true_losses" if is_blind else "losses"} GROUP BY upstream, downstream
        ORDER BY power DESC, upstream, downstream LIMIT {_MAPPED_LINKS}""")
    return [
        Overlay(
            f"lost {10**power:,}+",
            [
                Mark(
                    f"{row['upstream']}->{row['downstream']}",
                    f"{counted(row['packets'], 'packet')} ({row['causes']})",
                )
                for row in group
            ],
            _LOSS_COLOUR.format(opacity=round(0.45 + 0.1 * power, 2)),
            7 + 2 * power,
        )
        for power, group in groupby(rows, itemgetter("power"))
    ]
