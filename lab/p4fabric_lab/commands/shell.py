"""`p4fabric shell`: a Mininet prompt on an emulated fabric."""

import signal
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from p4fabric.units import format_rate
from p4fabric_lab.console import print_line
from p4fabric_lab.errors import BadInputError, suggest
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.limits import MAX_TIME_NS
from p4fabric_lab.targets import EMULATED_TARGETS, check_target
from p4fabric_lab.targets.emulation.isolation import call_isolated
from p4fabric_lab.targets.emulation.pace import capacity_hops_per_s
from p4fabric_lab.targets.emulation.requirements import SHELL_PACKAGES, missing_packages

_WITHOUT_TRAFFIC = "traffic=[]", "record=[]", f"duration={MAX_TIME_NS}ns"
_FULL_FRAME_BITS = 1514 * 8


class _Stages:
    """No live display: the prompt will have the terminal."""

    def stage(self, text: str) -> None:
        print_line(f"{text}...", stderr=True)

    def advance(self, fraction: float, simulated_ns: int) -> None:
        """A shell has no end to approach."""


def open_shell(name: str, target: str, overrides: Sequence[str], pcap: Path | None) -> None:
    if target not in EMULATED_TARGETS:
        raise BadInputError(
            f"--target: there is no shell on {target!r}; {suggest(target, EMULATED_TARGETS)}"
        )
    scenario = load_scenario(name, [*overrides, *_WITHOUT_TRAFFIC])
    check_target(target, scenario)
    experiment = replace(scenario.experiment, pcap_folder=pcap and _empty_folder(pcap))
    if reason := missing_packages(SHELL_PACKAGES):
        print_line(f"note: the prompt {reason}", "yellow", stderr=True)
    if experiment.faults:
        note = "note: the scenario's faults will lose packets; --set faults=[] leaves them out"
        print_line(note, "yellow", stderr=True)
    _note_fast_links(target, experiment)
    # Ctrl-C is for the command at the prompt. An ignored signal would stay ignored there.
    signal.signal(signal.SIGINT, lambda *_: None)
    call_isolated(
        "p4fabric_lab.targets.emulation.shell:run", _Stages(), target, experiment, interactive=True
    )


def _empty_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise BadInputError(f"--pcap: {folder} is not empty")
    except OSError as error:
        raise BadInputError(f"--pcap: cannot use {folder}: {error.strerror}") from None
    return folder


def _note_fast_links(target: str, experiment: Experiment) -> None:
    topology = experiment.topology
    fastest_bps = max(link.rate_bps for link in topology.links) / experiment.slowdown
    carried_bps = capacity_hops_per_s(target, len(topology.switches)) * _FULL_FRAME_BITS
    if fastest_bps > carried_bps:
        print_line(
            f"note: links of {format_rate(fastest_bps)} are faster than {target} is here (about "
            f"{format_rate(carried_bps)}, over all switches), so bulk traffic will queue in the "
            "emulator and not in a switch; --set slowdown=N divides their rates by N",
            "yellow",
            stderr=True,
        )
