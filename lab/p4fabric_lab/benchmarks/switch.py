"""The live engine beside BMv2: loss-free packet rate and TCP throughput. Needs root."""

from collections.abc import Iterator
from dataclasses import replace

from p4fabric_lab.benchmarks import Benchmark, Request
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.limits import MIN_DELAY_NS
from p4fabric_lab.progress import Phases
from p4fabric_lab.targets import EMULATED_TARGETS
from p4fabric_lab.targets.emulation.isolation import call_isolated
from p4fabric_lab.targets.emulation.requirements import SHELL_PACKAGES, missing_packages, obstacle

# With every feature off, BMv2 is at its fastest.
_ONE_SWITCH = "topology={star: {hosts: 2, rate: 1Gbps, delay: 1us}}", "features={}"
_NOTHING_ELSE = "traffic=[]", "faults=[]", "record=[]", "slowdown=1"
_USUAL_TRIAL = "duration=1s"
_UNREACHABLE_BPS = 400 * 10**9


def measure(request: Request) -> Iterator[Benchmark]:
    """From the scenario's first host to its last, on links that are never the limit."""
    if reason := obstacle("bmv2") or missing_packages(SHELL_PACKAGES):
        raise BadInputError(f"--only switch: it {reason}")
    fabric = () if request.scenario else _ONE_SWITCH
    overrides = [*fabric, _USUAL_TRIAL, *request.overrides, *_NOTHING_ELSE]
    experiment = load_scenario(request.scenario or "demo", overrides).experiment
    if not experiment.duration_ns:
        raise BadInputError("--only switch: duration is the length of a trial, and cannot be null")
    links = tuple(
        replace(link, rate_bps=_UNREACHABLE_BPS, delay_ns=MIN_DELAY_NS)
        for link in experiment.topology.links
    )
    experiment = replace(experiment, topology=replace(experiment.topology, links=links))
    measures: dict[str, float] = {}
    with Phases() as phases:
        for target in EMULATED_TARGETS:
            phases.stage(f"Starting {target}")
            packets_per_s, tcp_bps = call_isolated(
                "p4fabric_lab.benchmarks._switch_speed:measure", phases, target, experiment
            )
            measures[f"{target}_loss_free_packets_per_s"] = round(packets_per_s)
            measures[f"{target}_tcp_bps"] = round(tcp_bps)
    for ratio, name in (("packet_rate", "loss_free_packets_per_s"), ("tcp", "tcp_bps")):
        if measures[f"bmv2_{name}"]:
            measures[f"{ratio}_ratio"] = round(
                measures[f"live_{name}"] / measures[f"bmv2_{name}"], 1
            )
    subject = request.scenario or "two hosts on one switch"
    yield Benchmark("switch", " --set ".join((subject, *request.overrides)), measures)
