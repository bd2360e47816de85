"""Made-up flowsets, as in the FlowRadar paper's section 5, for its benchmark and reproduction."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from p4fabric.flows.flowset import Decoded, Flowset, encode_flowset, make_flows
from p4fabric.sketch import KEY_WORDS, VALUE, Words

Keys = Literal["random", "sequential addresses", "sequential ports", "sequential in both"]

_TCP = 6
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # so that one word orders keys of two
_MAX_PACKETS = 1000


def trial_flows(count: int, keys: Keys, random: np.random.Generator) -> Words:
    """Distinct flows, of 1 to 1,000 packets."""
    n = np.arange(count)
    src, dst = random.integers(0, 2**31, 2)
    packets = random.integers(1, _MAX_PACKETS + 1, count)
    match keys:
        case "random":
            sources, destinations = random.integers(0, 2**32, (2, count))
            src_port, dst_port = random.integers(0, 2**16, (2, count))
            return make_flows(sources, destinations, _TCP, src_port, dst_port, packets)
        case "sequential addresses":
            return make_flows(src + n, dst, _TCP, 40_000, 80, packets)
        case "sequential ports":
            return make_flows(src, dst, _TCP, n % 2**16, 80 + n // 2**16, packets)
        case "sequential in both":
            return make_flows(src + n % 256, dst + n // 256 % 16, _TCP, n // 4096, 80, packets)


def is_right(decoded: Decoded, flows: Words) -> bool:
    """Whether these are the very flows, with the very counts."""

    def ordered(items: Words) -> Words:
        addresses, rest = items[:, :KEY_WORDS].copy().view(np.uint64).T
        # `take` gathers rows several times as fast as indexing does.
        return items.take(np.argsort(addresses * _SCRAMBLE + rest), axis=0)

    return np.array_equal(ordered(decoded.flows), ordered(flows))


@dataclass(frozen=True)
class NetworkTrial:
    flowsets: dict[str, Flowset]
    neighbours: dict[str, list[str]]
    flows: dict[str, Words]

    def right_switches(self, decoded: dict[str, Decoded]) -> int:
        return sum(own.exact and is_right(own, self.flows[name]) for name, own in decoded.items())


def fat_tree_trial(
    k: int, flows_per_switch: int, cells: int, lossy: float, random: np.random.Generator
) -> NetworkTrial:
    """Flows between pods, spread so that every switch has as many. On each hop, the share `lossy`
    of them loses up to three packets, so that their counts differ from the neighbour's.
    """
    half = k // 2
    per_core_and_pod = -(-flows_per_switch // k)
    pod, core, turn = np.indices((k, half * half, per_core_and_pod)).reshape(3, -1)
    far_pod = (pod + 1 + turn % (k - 1)) % k
    edge, agg = (core + turn) % half, core // half
    hops = [
        ("edge", pod * half + edge),
        ("agg", pod * half + agg),
        ("core", core),
        ("agg", far_pod * half + agg),
        ("edge", far_pod * half + edge),
    ]
    items = trial_flows(len(pod), "random", random)
    pieces: dict[str, list[Words]] = {}
    for tier, numbers in hops:
        for number in np.unique(numbers):
            pieces.setdefault(f"{tier}{number}", []).append(items[numbers == number])
        lost = random.integers(1, 4, len(items)) * (random.random(len(items)) < lossy)
        items[:, VALUE] = np.maximum(items[:, VALUE] - lost, 1)
    neighbours: dict[str, list[str]] = {name: [] for name in pieces}
    for (tier, numbers), (next_tier, next_numbers) in pairwise(hops[:3]):
        for a, b in zip(*divmod(np.unique(numbers * k * k + next_numbers), k * k), strict=True):
            neighbours[f"{tier}{a}"].append(f"{next_tier}{b}")
            neighbours[f"{next_tier}{b}"].append(f"{tier}{a}")
    flows = {name: random.permutation(np.concatenate(own)) for name, own in pieces.items()}
    flowsets = {
        name: encode_flowset(own, cells, int(random.integers(2**32))) for name, own in flows.items()
    }
    return NetworkTrial(flowsets, neighbours, flows)
