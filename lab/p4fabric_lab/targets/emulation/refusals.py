"""What an emulation cannot do is refused before anything starts."""

import os

from p4fabric.units import format_size, format_time
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.faults import BrokenClock, DegradedLink
from p4fabric_lab.inputs.clocks import OscillatorSettings
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.scenario import Scenario
from p4fabric_lab.targets.emulation.pace import bmv2_frame_bytes, too_fast
from p4fabric_lab.targets.emulation.requirements import obstacle

# Python takes the samples, and is not more punctual than this.
_LEAST_THROUGHPUT_SAMPLE_REAL_NS = 50_000_000
_BMV2_CALENDAR_QUEUES = 16  # two groups of the eight priorities that HTB has
# It allocates every register cell of the fabric's program, whether its feature is on or not.
_BMV2_BYTES = 450_000_000
# A shorter one would time out whenever the machine held a message up.
_LEAST_CLOCK_INTERVAL_REAL_NS = 10_000_000


def _check_clocks(target: str, scenario: Scenario) -> None:
    experiment, place = scenario.experiment, Place.of(scenario.path)
    sundial = experiment.features.sundial
    if any(isinstance(fault, BrokenClock) for fault in experiment.faults):
        raise place.at("faults").error(f"{target} has the machine's clock; only sim can break one")
    if experiment.oscillators not in (None, sundial and OscillatorSettings()):
        raise place.at("oscillators").error(f"{target} has the machine's clock; only sim has these")
    least_ns = _LEAST_CLOCK_INTERVAL_REAL_NS / experiment.slowdown
    if sundial and (sundial.interval or least_ns) < least_ns:
        raise place.at("features", "sundial", "interval").error(
            f"{target} cannot keep one under {format_time(least_ns)}; raise it, or the slowdown"
        )


def _check_bmv2(scenario: Scenario) -> None:
    experiment, place = scenario.experiment, Place.of(scenario.path)
    if any(isinstance(fault, DegradedLink) for fault in experiment.faults):
        raise place.at("faults").error("BMv2's queues keep their rates, so no link can be degraded")
    if scheduler := experiment.features.scheduler:
        if scheduler.needs_data_plane or scheduler.rotation == "data_plane":
            cause = "on bmv2, P4 can neither rotate nor pause queues; live can"
            raise place.at("features", "scheduler").error(cause)
        if (scheduler.queues or 0) > _BMV2_CALENDAR_QUEUES:
            cause = f"bmv2 keeps at most {_BMV2_CALENDAR_QUEUES} queues in order"
            raise place.at("features", "scheduler", "queues").error(cause)
    slowest_bps = min(link.rate_bps for link in experiment.topology.links)
    if slowest_bps / experiment.slowdown < 8 * bmv2_frame_bytes(experiment, linux_hosts=True):
        raise place.at("slowdown").error("it leaves a link under BMv2's least, a packet a second")
    switches = len(experiment.topology.switches)
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if experiment.runs_fabric and switches * _BMV2_BYTES > memory_bytes:
        raise place.at("topology").error(
            f"{switches:,} BMv2 switches need about {format_size(switches * _BMV2_BYTES)} of "
            f"memory, and this machine has {format_size(memory_bytes)}; live needs far less"
        )


def check_emulation(target: str, scenario: Scenario) -> None:
    experiment, place = scenario.experiment, Place.of(scenario.path)
    if experiment.pfc:
        raise place.at("pfc").error(f"{target} has no PFC; only sim does")
    if experiment.needs_models:
        key = "queue_model" if experiment.queue_model else "record"
        raise place.at(key).error(f"{target} has no models of queues or ranks; only sim does")
    if experiment.records_passages:
        raise place.at("record").error(f"{target} cannot record passages; only sim can")
    _check_clocks(target, scenario)
    if target == "bmv2":
        _check_bmv2(scenario)
    if advice := too_fast(target, experiment):
        raise place.at("traffic").error(advice)
    least_ns = _LEAST_THROUGHPUT_SAMPLE_REAL_NS / experiment.slowdown
    if (experiment.throughput_sample_ns or least_ns) < least_ns:
        raise place.at("record").error(
            f"{target} cannot sample throughput more often than every {format_time(least_ns)}; "
            "raise the interval, or the slowdown"
        )
    if reason := obstacle(target):
        raise BadInputError(f"--target: {target} {reason}")
