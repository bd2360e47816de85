"""How many flows decode, on the library's model of the P4."""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from p4fabric.flows.flowset import MAX_CELLS, ROWS, decode_flowset, encode_flowset
from p4fabric.flows.network import decode_network
from p4fabric.sketch import CELL_WORDS, TALLY
from p4fabric_lab.flow_trials import Keys, fat_tree_trial, is_right, trial_flows
from p4fabric_lab.report.charts import titled
from p4fabric_lab.reproductions import Claim, Simulate, Study, at_least, at_most
from p4fabric_lab.reproductions._figures import curves
from p4fabric_lab.results.parts import Part

FLOWS = 100_000
MORE_FLOWS = 126_800
_CLAIMED_FLOWS = MORE_FLOWS, 152_000
_PLOTTED_FLOWS = FLOWS, 102_000, 110_000, *_CLAIMED_FLOWS, 170_000, 190_000
_PAPER_MB = 2.88
_SINGLE_TRIALS = 500
_NETWORK_TRIALS = 5
_LOSSY = 0.01
_KEY_BITS, _PACKET_COUNT_BITS, _FILTER_BITS = 104, 32, 32


def _memory() -> Iterator[Claim]:
    random = np.random.default_rng(1)
    fullest = wrong = 0
    for keys in get_args(Keys):
        exact = 0
        for salt in random.integers(2**32, size=_SINGLE_TRIALS).tolist():
            flows = trial_flows(FLOWS, keys, random)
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


def _exact_share(flows: int) -> tuple[float, float]:
    """In percent, of all switches of all trials: alone, and together."""
    random = np.random.default_rng(flows)
    alone = together = switches = 0
    for _ in range(_NETWORK_TRIALS if flows in _CLAIMED_FLOWS else 1):
        trial = fat_tree_trial(4, flows, MAX_CELLS, _LOSSY, random)
        alone += sum(decode_flowset(f.table, f.salt).exact for f in trial.flowsets.values())
        together += trial.right_switches(decode_network(trial.flowsets, trial.neighbours))
        switches += len(trial.flowsets)
    return 100 * alone / switches, 100 * together / switches


def _network(simulate: Simulate) -> Iterator[Claim | Part]:
    shares = zip(*simulate.map(_exact_share, _PLOTTED_FLOWS), strict=True)
    alone, together = (dict(zip(_PLOTTED_FLOWS, each, strict=True)) for each in shares)
    yield at_least("126,800 flows exact, network-wide (%)", 99, together[MORE_FLOWS], 99)
    gains = (100 * (flows / FLOWS - 1) for flows in _CLAIMED_FLOWS if together[flows] >= 99)
    metric = "more flows than SingleDecode, counters exact (%)"
    yield at_least(metric, 26.8, max(gains, default=None), 26)
    yield curves(
        {"SingleDecode": alone, "network-wide": together},
        titled("flows a switch"),
        titled("flowsets exact (%)"),
        "One bank of 131,072 cells at each of 20 switches.",
    )


STUDIES = (
    Study(
        "memory",
        "100,000 flows from one bank",
        f"{_SINGLE_TRIALS} trials of each kind of key, on the library's model of the P4. Packed, a"
        " cell has a 104-bit key, a flow count as wide as the fullest cell of any trial needs, a"
        " 32-bit packet count and 32 bits of filter; that leaves out our 16-bit check.",
        lambda simulate: simulate.apart(_memory),
    ),
    Study(
        "network",
        "More flows by network-wide decoding",
        f"A fat tree of k=4, not 8, with {_NETWORK_TRIALS} trials for the claims. On each hop"
        f" {_LOSSY:.0%} of the flows lose packets. CounterDecode uses our check, and so can pass"
        " one flow a cell.",
        _network,
    ),
)
