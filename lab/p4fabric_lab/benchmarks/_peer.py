"""Times another simulator, as a child process in a folder of its own."""

import resource
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from p4fabric_lab.benchmarks import Benchmark
from p4fabric_lab.errors import BadInputError, RunError
from p4fabric_lab.inputs.scenario import Scenario

OUTPUT = "output.txt"


def check_plain_hpcc(scenario: Scenario, option: str) -> None:
    experiment = scenario.experiment
    if experiment.transport.kind != "hpcc" or experiment.workload.rate_bps.any():
        raise BadInputError(f"{option}: the comparison is for flows under the transport hpcc")
    if experiment.faults or experiment.acl:
        raise BadInputError(f"{option}: the comparison is for a scenario without faults or an ACL")


def time_peer(
    name: str,
    ours: Benchmark,
    command: Sequence[str],
    files: Mapping[str, Sequence[str]],
    count_finished: Callable[[Path], int],
    environment: Mapping[str, str] | None = None,
) -> Benchmark:
    """`files` gives the lines of its input. What it prints goes to `OUTPUT`, beside them."""
    with TemporaryDirectory(prefix="p4fabric-bench-") as temporary:
        folder = Path(temporary)
        for file, lines in files.items():
            (folder / file).write_text("\n".join(lines) + "\n")
        began_s, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        try:
            with (folder / OUTPUT).open("wb") as output:
                run = subprocess.run(
                    command, cwd=folder, env=environment, stdout=output, stderr=subprocess.PIPE
                )
            wall_s = time.perf_counter() - began_s
            if run.returncode:
                said = run.stderr.decode(errors="replace").strip()[-300:]
                raise RunError(f"{command[0]} ended with status {run.returncode}: {said}")
            finished = count_finished(folder)
        except OSError as error:
            raise RunError(f"{command[0]} did not run as {name} does: {error}") from None
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = usage.ru_utime + usage.ru_stime - before.ru_utime - before.ru_stime
    # Its peak memory is left out, as the kernel starts a child's at its parent's.
    measures = {
        "flows": ours.measures["flows"],
        "finished_flows": finished,
        "wall_s": round(wall_s, 2),
        "cpu_s": round(cpu_s, 2),
        "cpu_s_over_p4fabric": round(cpu_s / ours.measures["cpu_s"], 2),
    }
    return Benchmark(name, ours.subject, measures)
