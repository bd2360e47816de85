"""FlowRadar: memory for 100,000 flows, network-wide decoding, and transient faults."""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from p4fabric.flows.flowset import MAX_CELLS, ROWS, decode_flowset, encode_flowset
from p4fabric.flows.network import decode_network
from p4fabric.sketch import CELL_WORDS, TALLY
from p4fabric_lab.flow_trials import Keys, fat_tree_trial, is_right, trial_flows
from p4fabric_lab.report.charts import line_chart, titled
from p4fabric_lab.reproductions import Claim, Simulate, Study, at_least, at_most
from p4fabric_lab.results.parts import Chart

PAPER = "Li, Miao, Kim and Yu, FlowRadar: A Better NetFlow for Data Centers, NSDI 2016"

_FLOWS = 100_000
_MORE_FLOWS = 126_800
_PAPER_MB = 2.88
_SINGLE_TRIALS = 500
_NETWORK_TRIALS = 5
_LOSSY = 0.01
_KEY_BITS, _PACKET_COUNT_BITS, _FILTER_BITS = 104, 32, 32


def _memory(_: Simulate) -> Iterator[Claim]:
    random = np.random.default_rng(1)
    fullest = wrong = 0
    for keys in get_args(Keys):
        exact = 0
        for salt in random.integers(2**32, size=_SINGLE_TRIALS).tolist():
            flows = trial_flows(_FLOWS, keys, random)
            table = encode_flowset(flows, MAX_CELLS, salt).table
            fullest = max(fullest, int(table[..., TALLY].astype(np.uint16).max()))
            decoded = decode_flowset(table, salt)
            exact += decoded.exact
            wrong += decoded.exact and not is_right(decoded, flows)
        yield at_least(f"100,000 flows exact, {keys} (%)", 99, 100 * exact / _SINGLE_TRIALS, 99)
    yield at_most("flowsets marked exact but wrong", "not given", wrong, 0)
    cells = ROWS * MAX_CELLS
    packed_bits = _KEY_BITS + fullest.bit_length() + _PACKET_COUNT_BITS + _FILTER_BITS
    yield at_most("a bank, packed (MB)", _PAPER_MB, cells * packed_bits / 8e6, _PAPER_MB)
    real_mb = cells * (32 * CELL_WORDS + _FILTER_BITS) / 8e6
    yield Claim("a bank in the P4's registers (MB)", "not given", real_mb, True, "for comparison")


def _exact_share(flows: int, cells: int, trials: int, seed: int) -> tuple[float, float]:
    """In percent, of all switches of all trials: alone, and together."""
    random = np.random.default_rng(seed)
    alone = together = switches = 0
    for _ in range(trials):
        trial = fat_tree_trial(4, flows, cells, _LOSSY, random)
        alone += sum(decode_flowset(f.table, f.salt).exact for f in trial.flowsets.values())
        together += trial.right_switches(decode_network(trial.flowsets, trial.neighbours))
        switches += len(trial.flowsets)
    return 100 * alone / switches, 100 * together / switches


def _network(_: Simulate) -> Iterator[Claim | Chart]:
    rows = []
    most = None
    for flows in (_FLOWS, 102_000, 110_000, _MORE_FLOWS, 152_000, 170_000, 190_000):
        trials = _NETWORK_TRIALS if flows in (_MORE_FLOWS, 152_000) else 1
        alone, together = _exact_share(flows, MAX_CELLS, trials, seed=flows)
        rows += [
            {"name": "SingleDecode", "x": flows, "y": alone},
            {"name": "network-wide", "x": flows, "y": together},
        ]
        if trials > 1 and together >= 99:
            most = 100 * (flows / _FLOWS - 1)
        if flows == _MORE_FLOWS:
            yield at_least("126,800 flows exact, network-wide (%)", 99, together, 99)
    yield at_least("more flows than SingleDecode, counters exact (%)", 26.8, most, 26)
    rows.sort(key=lambda row: str(row["name"]))
    figure = line_chart(
        rows, titled("flows a switch"), titled("flowsets exact (%)"), "lines+markers"
    )
    yield Chart(figure, "One bank of 131,072 cells at each of 20 switches.")


def _in_p4(simulate: Simulate) -> Iterator[Claim]:
    """A flow of one packet and its ACK are two of FlowRadar's flows."""
    shape = {"leaves": 2, "spines": 1, "hosts_per_leaf": 10, "rate": "100Gbps", "delay": "1us"}
    sizes = (_FLOWS, _MORE_FLOWS)
    scenarios = [
        {
            "topology": {"leaf_spine": shape},
            "features": {"flow_radar": {}},
            "traffic": [
                {
                    "flow": {
                        "src": f"h{1 + n % 10}",
                        "dst": f"h{11 + n // 10 % 10}",
                        "size": "100B",
                        "start": f"{100 * n}ns",
                    }
                }
                for n in range(flows // 2)
            ],
        }
        for flows in sizes
    ]
    for flows, database in zip(sizes, simulate(scenarios), strict=True):
        right = database.row("""
            SELECT count(*) FILTER (exact AND packets = 1 AND epoch = 0) AS n FROM flow_counts""")
        share = 100 * right["n"] / (3 * flows)
        yield at_least(f"of {flows:,} flows at each of 3 switches, exact (%)", 100, share, 100)


def _faults(simulate: Simulate) -> Iterator[Claim]:
    hosts = [f"h{n}" for n in range(1, 17)]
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
        "memory",
        "100,000 flows from one bank",
        f"{_SINGLE_TRIALS} trials of each kind of key, on the library's model of the P4. Packed, a"
        " cell has a 104-bit key, a flow count as wide as the fullest cell of any trial needs, a"
        " 32-bit packet count and 32 bits of filter; that leaves out our 16-bit check.",
        _memory,
    ),
    Study(
        "network",
        "More flows by network-wide decoding",
        f"A fat tree of k=4, not 8, with {_NETWORK_TRIALS} trials for the claims. On each hop"
        f" {_LOSSY:.0%} of the flows lose packets. CounterDecode uses our check, and so can pass"
        " one flow a cell.",
        _network,
    ),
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
