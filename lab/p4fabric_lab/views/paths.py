"""The paths of the largest flows, or of those between the hosts that were asked for."""

from itertools import pairwise

from p4fabric.topology import Topology
from p4fabric_lab.console import Grid
from p4fabric_lab.report.charts import COLOURS
from p4fabric_lab.report.topology_map import Mark, Overlay, topology_map
from p4fabric_lab.results.database import Row
from p4fabric_lab.results.parts import Chart, Line, Section
from p4fabric_lab.views import Scene

ORDER = 47
TABLES = ("flow_counts", "hosts")

_FLOW = "src_ip, dst_ip, proto, src_port, dst_port"
# Each is drawn over the last, and narrower, so that all show where they share a link.
_STROKES = tuple(zip((COLOURS[0], COLOURS[1], COLOURS[3], COLOURS[4]), (8, 6, 4, 2), strict=True))
_CAPTION = "Each flow's latest path, from {source}. Click a name in the legend to hide it."

_COUNTED = f"""
    WITH largest AS (
        SELECT {_FLOW}, sum(packets) AS weight FROM flow_counts
        SEMI JOIN hosts ON ip = src_ip AND hosts.switch = flow_counts.switch
        WHERE {{chosen}} AND dst_ip IN (SELECT ip FROM hosts)
        GROUP BY ALL ORDER BY weight DESC, {_FLOW} LIMIT {len(_STROKES)})
    SELECT {_FLOW}, weight, list(switch ORDER BY last DESC, packets DESC) AS seen, NULL AS path
    FROM (SELECT {_FLOW}, weight, switch, sum(packets) AS packets, max(epoch) AS last
          FROM flow_counts JOIN largest USING ({_FLOW}) GROUP BY ALL)
    GROUP BY {_FLOW}, weight"""
_REPORTED = f"""
    SELECT {_FLOW}, count(*) AS weight, arg_max(path, time_ns) AS path FROM int_paths
    WHERE {{chosen}} AND NOT (hops_exceeded OR mtu_exceeded) GROUP BY ALL"""


def view(scene: Scene) -> Section | None:
    ends = {"src_ip": scene.src, "dst_ip": scene.dst}
    chosen = " AND ".join(f"{column} = '{host.ip}'" for column, host in ends.items() if host)
    sources = {"INT's reports": _REPORTED} if "int_paths" in scene.database.names else {}
    for source, flows in (sources | {"the switches that counted it": _COUNTED}).items():
        if rows := scene.database.rows(f"""
                SELECT flows.*, a.name AS src, b.name AS dst
                FROM ({flows.format(chosen=chosen or "true")}) AS flows
                JOIN hosts a ON a.ip = src_ip JOIN hosts b ON b.ip = dst_ip
                ORDER BY weight DESC, {_FLOW} LIMIT {len(_STROKES)}"""):
            return _section(scene.topology, rows, source)
    text = "No such flow was seen. Paths need the feature `flow_radar` or `int`."
    return Section("Paths", [Line(text)], page_only=True) if chosen else None


def _section(topology: Topology, flows: list[Row], source: str) -> Section:
    overlays, rows = [], []
    for flow, (colour, width) in zip(flows, _STROKES, strict=False):
        src, dst = flow["src"], flow["dst"]
        if not {src, dst} <= topology.host_by_name.keys():
            continue  # a reload has just removed it
        switches = flow["path"].split("->") if flow["path"] else _walk(topology, flow)
        arrives = switches[-1:] == [topology.uplink(dst).peer]
        nodes = [src, *switches, *[dst] * arrives]
        name = f"{src}:{flow['src_port']} to {dst}:{flow['dst_port']}"
        marks = [Mark(f"{a}->{b}", "on its path") for a, b in pairwise(nodes)]
        overlays.append(Overlay(name, marks, colour, width))
        rows.append((name, " > ".join(nodes) + ("" if arrives else ", and not seen beyond")))
    chart = Chart(topology_map(topology, overlays), _CAPTION.format(source=source))
    return Section("Paths", [chart, Grid(("flow", "path"), rows)], page_only=True)


def _walk(topology: Topology, flow: Row) -> list[str]:
    """From the sender, each time to the neighbour that counted the flow last."""
    unvisited: list[str] = [switch for switch in flow["seen"] if switch in topology.ports]
    path, last = [flow["src"]], topology.uplink(flow["dst"]).peer
    while path[-1] != last:
        peers = {port.peer for port in topology.ports[path[-1]].values()}
        if not (onward := [switch for switch in unvisited if switch in peers]):
            break
        path.append(last if last in onward else onward[0])
        unvisited.remove(path[-1])
    return path[1:]
