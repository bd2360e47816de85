"""FlowRadar's decoders, on one core: one switch alone, and a fat tree together."""

import statistics
import time
from collections.abc import Iterator

from p4fabric_lab.benchmarks import Benchmark, Request

_SINGLE_TRIALS = 21
_LOSSY = 0.01


def measure(request: Request) -> Iterator[Benchmark]:
    few_ms, many_ms = _single_ms(10_000), _single_ms(100_000)
    small, large = statistics.median(few_ms), statistics.median(many_ms)
    yield Benchmark(
        "flowradar",
        f"SingleDecode, the median of {_SINGLE_TRIALS} flowsets",
        {
            "10000_flows_ms": round(small, 2),
            "100000_flows_ms": round(large, 2),
            "100000_flows_fastest_ms": round(min(many_ms), 2),
            "growth_for_ten_times_the_flows": round(large / small, 1),
        },
    )
    _network_ms(2, 1000, 256)  # compiles
    (small, _), (large, right) = _network_ms(8, 12_680, 4096), _network_ms(8, 126_800, 32_768)
    yield Benchmark(
        "flowradar",
        f"Network-wide decoding on 80 switches; {_LOSSY:.0%} of the counts change on each hop",
        {
            "12680_flows_ms_a_switch": round(small, 1),
            "126800_flows_ms_a_switch": round(large, 1),
            "growth_for_ten_times_the_flows": round(large / small, 1),
            "switches_exact_and_right": right,
        },
    )


def _single_ms(count: int) -> list[float]:
    import numpy as np

    from p4fabric.flows.flowset import decode_flowset, encode_flowset
    from p4fabric.flows.sizing import cells_for
    from p4fabric_lab.flow_trials import trial_flows

    random = np.random.default_rng(1)
    times_ms = []
    for salt in random.integers(2**32, size=_SINGLE_TRIALS).tolist():
        flowset = encode_flowset(trial_flows(count, "random", random), cells_for(count, 0.01), salt)
        start_s = time.process_time()
        decode_flowset(flowset.table, salt)
        times_ms.append(1000 * (time.process_time() - start_s))
    return times_ms


def _network_ms(k: int, count: int, cells: int) -> tuple[float, int]:
    """CPU time a switch, and the switches whose flows and counts all came out."""
    import numpy as np

    from p4fabric.flows.network import decode_network
    from p4fabric_lab.flow_trials import fat_tree_trial

    trial = fat_tree_trial(k, count, cells, _LOSSY, np.random.default_rng(1))
    start_s = time.process_time()
    decoded = decode_network(trial.flowsets, trial.neighbours)
    cpu_s = time.process_time() - start_s
    return 1000 * cpu_s / len(decoded), trial.right_switches(decoded)
