"""Figures 2.13 and 2.14: sixteen hosts send to one at 100 Gb/s, through one switch."""

from collections.abc import Iterator, Mapping

import numpy as np

from p4fabric_lab.report.comparisons import queue_comparison, queue_distribution
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most, near
from p4fabric_lab.reproductions._figures import over_time
from p4fabric_lab.reproductions._measures import (
    Series,
    goodput_gbps,
    jain_index,
    queue_kb,
    samples_until_drained,
)
from p4fabric_lab.reproductions.hpcc.tolerance import TOLERANCE
from p4fabric_lab.results.parts import Chart, Line, Part

_RECEIVER = "h17"
_SAMPLE_NS = 1000
_LARGEST_STEP_BYTES = 150  # that the rule of thumb allows sixteen flows
_WIRE_BYTES_PER_PAYLOAD_BYTE = 1.068  # with headers and one stamp


def _incast(settings: Mapping[str, object], span_ns: int) -> ScenarioKeys:
    return {
        "topology": {"star": {"hosts": 17, "rate": "100Gbps", "delay": "1us"}},
        "transport": {"kind": "hpcc", **settings},
        "traffic": [{"incast": {"senders": 16, "size": "1GB", "dst": _RECEIVER}}],
        "duration": f"{span_ns}ns",
        "record": ["queues", "throughput"],
        "queue_interval": f"{_SAMPLE_NS}ns",
    }


def _reactions(simulate: Simulate) -> Iterator[Claim | Part]:
    reactions = {"HPCC": "both", "per-ACK": "per_ack", "per-RTT": "per_rtt"}
    span_ns, interval_ns = 400_000, 5000
    runs = simulate.each({name: _incast({"react": r}, span_ns) for name, r in reactions.items()})
    totals = {name: goodput_gbps(r, interval_ns, span_ns).sum(axis=0) for name, r in runs.items()}
    queues = {name: queue_kb(run, _RECEIVER) for name, run in runs.items()}
    # The first interval is mostly over before a packet can arrive.
    least = {name: total[1:].min() for name, total in totals.items()}
    metric = "{}: least goodput over 5 us (Gb/s)".format
    yield at_most(metric("per-ACK"), "almost 0", least["per-ACK"], 10)
    yield at_least(metric("HPCC"), "no collapse", least["HPCC"], 50)
    hpcc, per_rtt = (samples_until_drained(queues[name]) for name in ("HPCC", "per-RTT"))
    ratio = per_rtt / hpcc if per_rtt and hpcc else None
    yield at_least("time to drain the queue, per-RTT / HPCC", "much longer", ratio, 1.2)
    yield over_time(totals, interval_ns, "goodput (Gb/s)", "All sixteen flows together.")
    yield over_time(queues, _SAMPLE_NS, "queue (KB)", "The queue to the receiver.")


def _shares(settled: Mapping[int, Series]) -> Iterator[Claim | Part]:
    """From each flow's goodput in the second half of a run, by W_AI."""
    indexes = {step: jain_index(rates) for step, rates in settled.items()}
    for step, rates in settled.items():
        if step <= _LARGEST_STEP_BYTES:
            metric = f"W_AI {step} B: {{}} from 5 ms".format
            yield at_least(metric("Jain's index, each 0.1 ms"), "fair", indexes[step], 0.99)
            used = float(rates.sum(axis=0).mean()) * _WIRE_BYTES_PER_PAYLOAD_BYTE
            yield Claim(metric("link in use (%)"), 95, used, 92.5 < used < 97.5, "92.5 to 97.5")
    gain = indexes[_LARGEST_STEP_BYTES] / indexes[25]
    yield at_least("Jain's index, W_AI 150 B / 25 B", "higher", gain, 1)
    whole = ", ".join(
        f"{jain_index(rates.sum(axis=1, keepdims=True)):.3f} at {step} B"
        for step, rates in settled.items()
    )
    yield Line(f"Over the 5 ms as a whole, Jain's index is {whole}.")
    yield Line(
        "There the authors' simulator has 0.955 at 25 B, and uses 97.8% of the link at 150 B."
    )


def _additive_increase(simulate: Simulate) -> Iterator[Claim | Part]:
    steps_bytes, span_ns, interval_ns = (25, 50, 100, 150, 300), 10**7, 10**5
    runs = simulate.each({b: _incast({"additive_increase": f"{b}B"}, span_ns) for b in steps_bytes})
    for step, run in runs.items():
        metric = f"W_AI {step} B: p95 queue (KB)"
        ours = float(np.percentile(queue_kb(run, _RECEIVER), 95))
        if step <= _LARGEST_STEP_BYTES:
            yield at_most(metric, "within 4", ours, 4)
        else:
            yield near(metric, 13, ours, TOLERANCE["HPCC"])
    yield Line(
        "The authors' simulator, which rounds queues down to whole KB, gives 4 KB at 25 and 100 B, "
        "5 KB at 150 B and 15 KB at 300 B."
    )
    rates = {step: goodput_gbps(run, interval_ns, span_ns) for step, run in runs.items()}
    yield from _shares({step: rate[:, rate.shape[1] // 2 :] for step, rate in rates.items()})
    for step in (25, _LARGEST_STEP_BYTES):
        lines = {f"flow {n}": rate for n, rate in enumerate(rates[step], 1)}
        yield over_time(lines, interval_ns, "goodput (Gb/s)", f"Each flow, with W_AI of {step} B.")
    shared = f"peer = '{_RECEIVER}'"
    queues = {f"{step} B": queue_distribution(run, shared) for step, run in runs.items()}
    yield Chart(queue_comparison(queues), "The queue to the receiver, for each W_AI.")


STUDIES = (
    Study("2.13", "Reacting to each ACK, each round trip, or both", "", _reactions),
    Study("2.14", "Fairness and queues with the additive increase", "", _additive_increase),
)
