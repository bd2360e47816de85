"""Figure 3.1 and table 3.4: the errors of the estimator and the log tables, as P4 on the engine."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise, product
from pathlib import Path

from p4fabric.blocks.arithmetic import LogTables
from p4fabric.blocks.cardinality import ONE_KEY
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_most
from p4fabric_lab.reproductions._measures import number
from p4fabric_lab.reproductions._scenarios import cables
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Part

_TRIALS = Path(__file__).with_name("trials")
_WINDOWS = {100: 500, 1000: 500, 10_000: 200, 50_000: 100}  # by the keys in each
_OPERANDS = 10_000
_PACKET_NS = 10
_RATE_BPS = 1042 * 8 * 10**9 // _PACKET_NS
# By an operand's bits and the error in percent: leading bits, entries of exp, and of log.
_TABLE_3_4 = {
    (16, 10): (3, 64, 59),
    (16, 5): (4, 128, 111),
    (16, 1): (6, 512, 383),
    (32, 10): (3, 128, 123),
    (32, 5): (4, 256, 239),
    (32, 1): (6, 1024, 895),
}


def _scenario(packets: Mapping[str, int]) -> ScenarioKeys:
    """Each switch has a sender and a receiver of its own."""
    ends = [(f"{end}-{switch}", switch) for switch in packets for end in ("from", "to")]
    return {
        "topology": {
            "hosts": [host for host, _ in ends],
            "switches": list(packets),
            "links": cables([*ends, *pairwise(packets)], "1Tbps", "1us"),
        },
        "program": str(_TRIALS / "trials.json"),
        "apps": [str(_TRIALS / "app.py")],
        "traffic": [
            {
                "udp": {
                    "src": f"from-{switch}",
                    "dst": f"to-{switch}",
                    "rate": f"{_RATE_BPS}bps",
                    "stop": f"{count * _PACKET_NS}ns",
                }
            }
            for switch, count in packets.items()
        ],
    }


def _error_percent(run: Database, answer: str, truth: str, switch: str) -> float:
    error = f"100 * avg(abs({answer} / ({truth}) - 1))"
    return number(run, f"SELECT {error} FROM trials WHERE switch = '{switch}'")


def _cardinality(simulate: Simulate) -> Iterator[Claim | Part]:
    packets = {f"keys-{keys}": keys * windows + 1 for keys, windows in _WINDOWS.items()}
    (run,) = simulate([_scenario(packets)])
    for keys in _WINDOWS:
        error = _error_percent(run, "answer", str(keys * ONE_KEY), f"keys-{keys}")
        yield at_most(f"{keys:,} keys: mean error with 1 KiB of buckets, %", 5, error, 5)


def _arithmetic(simulate: Simulate) -> Iterator[Claim | Part]:
    names = {case: f"logs-{case[0]}-{sizes[0]}" for case, sizes in _TABLE_3_4.items()}
    (run,) = simulate([_scenario(dict.fromkeys(names.values(), _OPERANDS))])
    operations = {"a product": ("answer", "a * b"), "a quotient": ("quotient", "dividend / b")}
    for ((bits, percent), name), operation in product(names.items(), operations):
        error = _error_percent(run, *operations[operation], name)
        leading_bits, exps, logs = _TABLE_3_4[bits, percent]
        entries = LogTables(leading_bits, bits).product_entries("x")
        sizes = Counter(each.table for each in entries if each.match)
        metric = (
            f"{bits} bits, {sizes['x.exp']} and {sizes['x.log_a.points'] - 1} entries "
            f"(paper: {exps} and {logs}): mean error of {operation}, %"
        )
        yield at_most(metric, percent, error, percent)


CARDINALITY = Study(
    "cardinality",
    "The cardinality estimator's error (figure 3.1)",
    "100 to 500 windows of consecutive keys, for the paper's 1,000 of random ones. Two sums of "
    "4 bytes stand beside the buckets.",
    _cardinality,
)
ARITHMETIC = Study(
    "arithmetic",
    "The log tables' error (table 3.4)",
    f"{_OPERANDS:,} random factors and divisors of half the width, and dividends of the full "
    "width: a smaller quotient also loses by being a whole number. Each log table has one more "
    "entry, for 0. The P4 has no operands of 64 bits.",
    _arithmetic,
)
