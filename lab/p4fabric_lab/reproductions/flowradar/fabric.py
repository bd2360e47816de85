"""FlowRadar as compiled P4, on `sim`."""

from collections.abc import Iterator

from p4fabric_lab.reproductions import Claim, Simulate, Study, at_least
from p4fabric_lab.reproductions._measures import count
from p4fabric_lab.reproductions._scenarios import flow, numbered
from p4fabric_lab.reproductions.flowradar.decoding import FLOWS, MORE_FLOWS


def _in_p4(simulate: Simulate) -> Iterator[Claim]:
    """A flow of one packet and its ACK are two of FlowRadar's flows."""
    shape = {"leaves": 2, "spines": 1, "hosts_per_leaf": 10, "rate": "100Gbps", "delay": "1us"}
    traffic = [
        flow(f"h{1 + n % 10}", f"h{11 + n // 10 % 10}", 100, 100 * n)
        for n in range(MORE_FLOWS // 2)
    ]
    runs = simulate.each(
        {flows: {"traffic": traffic[: flows // 2]} for flows in (FLOWS, MORE_FLOWS)},
        {"topology": {"leaf_spine": shape}, "features": {"flow_radar": {}}},
    )
    for flows, run in runs.items():
        share = 100 * count(run, "flow_counts", "exact AND packets = 1 AND epoch = 0") / (3 * flows)
        yield at_least(f"of {flows:,} flows at each of 3 switches, exact (%)", 100, share, 100)


def _faults(simulate: Simulate) -> Iterator[Claim]:
    hosts = numbered("h", 16)
    # A packet of 1,000 bytes every 5 ms.
    traffic = [
        {"udp": {"src": src, "dst": dst, "rate": "1.7Mbps"}}
        for src in hosts
        for dst in hosts
        if src != dst
    ]
    span = {"dst": "h16", "at": "10ms", "until": "40ms"}
    faults = {
        "loop": {"loop": {"switches": ["edge7", "agg7"], **span}},
        "blackhole": {"blackhole": {"switch": "edge1", **span}},
        "random": {"random_drop": {"link": ["edge1", "agg1"], "rate": 0.05}},
    }
    common = {
        "topology": {"fat_tree": {"k": 4, "rate": "10Gbps", "delay": "1us"}},
        "features": {"flow_radar": {}},
        "duration": "60ms",
        "traffic": traffic,
    }
    *broken, lossy = simulate([common | {"faults": [fault]} for fault in faults.values()])
    for kind, place, database in zip(faults, ("agg7->edge7", "edge1"), broken, strict=False):
        found = [f"{row['kind']} at {row['place']}" for row in database.rows("FROM findings")]
        expected = f"{kind} at {place}"
        yield Claim(
            f"findings of a {kind}", "found", "; ".join(found), found == [expected], expected
        )
    hop = "upstream, downstream, src_ip, dst_ip, src_port, dst_port"
    score = lossy.row(f"""
        SELECT 100 * avg((found IS NOT DISTINCT FROM truly)::INT) AS share
        FROM (SELECT {hop}, sum(lost) AS found FROM flow_losses GROUP BY ALL)
        FULL JOIN (SELECT {hop}, count(*) AS truly FROM true_losses GROUP BY ALL) USING ({hop})""")
    yield at_least("rows of the loss map that are right (%)", "all", score["share"], 100)


STUDIES = (
    Study(
        "p4",
        "The same numbers of flows through the compiled P4",
        "One epoch on three switches in a row, with default settings.",
        _in_p4,
    ),
    Study(
        "faults",
        "A transient loop, a black hole, and the loss map",
        "The paper's k=4 test bed and traffic, on sim. The loss map is of a gray link there, not"
        " of congestion at k=8, and delays of detection are not measured.",
        _faults,
    ),
)
