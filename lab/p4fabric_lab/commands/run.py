"""`p4fabric run`: scenario, target, tables, report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from p4fabric_lab.console import print_line
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.progress import Phases
from p4fabric_lab.results.folder import PCAP, REPORT, check_destination, new_folder, write_result
from p4fabric_lab.results.result import Result
from p4fabric_lab.targets import check_target, load_target


def run_scenario(
    name: str, target: str, out: Path | None, overrides: Sequence[str], *, pcap: bool
) -> None:
    scenario = load_scenario(name, overrides)
    check_target(target, scenario)
    check_destination(out, [*scenario.exports, *([f"{PCAP}/*.pcap"] if pcap else [])])
    for note in scenario.notes:
        print_line(f"note: {note}", "yellow", stderr=True)

    with Phases() as phases, TemporaryDirectory(prefix="p4fabric-pcap-") as captures:
        if pcap:
            experiment = replace(scenario.experiment, pcap_folder=Path(captures))
            scenario = replace(scenario, experiment=experiment)
        outcome = load_target(target).run(scenario.experiment, phases)
        phases.stage("Writing the result")
        result = Result.of(scenario, target, outcome)
        contents = result.contents()
        folder = out or new_folder(scenario.path.stem)
        write_result(folder, contents)
    result.print(folder)
    print_line()
    print_line(f"Tables: {folder}", "bold")
    for export in scenario.exports:
        print_line(f"In the HPCC simulator's format: {folder / export}", "bold")
    if pcap:
        print_line(f"Captures: {folder / PCAP}", "bold")
    print_line(f"Report: {folder / REPORT}", "bold")
