import pyarrow as pa

from p4fabric_lab.results.database import Database
from p4fabric_lab.store.tables import hosts_of
from p4fabric_lab.views import Scene, receiver_shares, views_of
from support.monitoring import PlayedDaemon

TOPOLOGY = PlayedDaemon(()).topology


def scene_of(**tables):
    database = Database({"hosts": hosts_of(TOPOLOGY), **tables})
    return Scene(database=database, topology=TOPOLOGY, span_ns=1000)


def test_a_daemon_gets_only_the_views_whose_tables_it_has():
    empty = pa.table({"time_ns": [0]})
    assert list(views_of(scene_of(findings=empty, link_load=empty))) == ["findings", "link-load"]


def test_fair_shares_count_each_packet_at_its_last_switch():
    ip = {host.name: str(host.ip) for host in TOPOLOGY.hosts}
    rows = [
        {"switch": switch, "src_ip": ip[src], "dst_ip": ip["h1"], "packets": n, "end_ns": end_ns}
        for end_ns in (100, 200, 300)
        for switch, src, n in (("edge1", "h2", 30), ("edge1", "h3", 10), ("edge2", "h3", 99))
    ]
    line, chart = receiver_shares.view(scene_of(flow_counts=pa.Table.from_pylist(rows))).parts
    # (30 + 10)^2 / (2 * (30^2 + 10^2))
    assert "was 0.80 on average" in line.text
    assert {each["name"]: each["y"] for each in chart.figure["data"]} == {
        "h2": [30] * 3,
        "h3": [10] * 3,
    }
