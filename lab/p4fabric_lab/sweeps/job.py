"""One run of a sweep, as a worker does it. It is sent its input, and writes no file."""

import threading
import time
from dataclasses import replace

from p4fabric_lab.errors import RunError
from p4fabric_lab.inputs.scenario import Scenario
from p4fabric_lab.progress import Unwatched
from p4fabric_lab.report.layout import PLOTLY
from p4fabric_lab.results.folder import Contents
from p4fabric_lab.results.result import Result
from p4fabric_lab.sweeps.fingerprint import code_digest
from p4fabric_lab.targets import load_target

# A Dask worker may have several threads, and the engine is written for one.
_ENGINE = threading.Lock()


def run_job(scenario: Scenario, client_code: str) -> Contents:
    if client_code != code_digest():
        raise RunError("the worker has another version of p4fabric than this command")
    with _ENGINE:
        began_s = time.perf_counter()
        outcome = load_target("sim").run(scenario.experiment, Unwatched())
        # The runs share one copy of the script, which is most of a report's size.
        contents = Result.of(scenario, "sim", outcome).contents(f"../../{PLOTLY}")
        wall_s = round(time.perf_counter() - began_s, 2)
    return replace(contents, summary={**contents.summary, "wall_s": wall_s})
