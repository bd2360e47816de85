"""Times the HPCC authors' ns-3 simulator on a scenario's topology and flows."""

import os
from pathlib import Path

from p4fabric.units import format_rate
from p4fabric_lab.benchmarks import Benchmark
from p4fabric_lab.benchmarks._peer import check_plain_hpcc, time_peer
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.hpcc_scenario import TRAFFIC_START_NS
from p4fabric_lab.inputs.hpcc_topology import node_numbers
from p4fabric_lab.inputs.scenario import Scenario

_OPTION = "--hpcc-simulator"
# All that its stamps can name.
_RATES_BPS = tuple(gbps * 10**9 for gbps in (25, 50, 100, 200, 400))
_DEFAULT_INCREASE_BPS = 50 * 10**6
_LONGEST_NS = 3600 * 10**9


def check_comparable(scenario: Scenario) -> None:
    check_plain_hpcc(scenario, _OPTION)
    experiment = scenario.experiment
    if others := {link.rate_bps for link in experiment.topology.links} - set(_RATES_BPS):
        rates = ", ".join(map(format_rate, _RATES_BPS))
        raise BadInputError(f"{_OPTION}: it has no {format_rate(min(others))} links, only {rates}")


def time(program: Path, scenario: Scenario, ours: Benchmark) -> Benchmark:
    program = program.resolve()
    # ns-3 leaves its libraries in build/, and the program in build/scratch/.
    libraries = filter(None, (str(program.parent.parent), os.environ.get("LD_LIBRARY_PATH")))
    environment = os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(libraries)}
    command, files = [str(program), "config.txt"], hpcc_inputs(scenario)
    return time_peer("hpcc-simulator", ours, command, files, _finished, environment)


def _finished(folder: Path) -> int:
    return (folder / "fct.txt").read_text().count("\n")


def hpcc_inputs(scenario: Scenario) -> dict[str, list[str]]:
    """The lines of its files. Tracing and queue monitoring are off, and its PFC is always on."""
    topology, flows = scenario.experiment.topology, scenario.flows
    numbers = node_numbers(topology)
    hosts = [numbers[host.name] for host in topology.hosts]
    columns = flows.src, flows.dst, flows.hpcc_port, flows.size_bytes, flows.start_ns
    return {
        "config.txt": [f"{key} {value}" for key, value in _config(scenario).items()],
        "topology.txt": [
            f"{len(numbers)} {len(topology.switches)} {len(topology.links)}",
            " ".join(str(numbers[switch]) for switch in topology.switches),
            *(
                f"{numbers[link.node]} {numbers[link.peer]} {link.rate_bps}bps {link.delay_ns}ns 0"
                for link in topology.links
            ),
        ],
        "flow.txt": [
            str(len(flows)),
            *(
                f"{hosts[src]} {hosts[dst]} 3 {port} {size} {(TRAFFIC_START_NS + start) / 1e9:.9f}"
                for src, dst, port, size, start in zip(*columns, strict=True)
            ),
        ],
        "trace.txt": ["0"],
    }


def _config(scenario: Scenario) -> dict[str, object]:
    """What the scenario does not set is as in the authors' run.py."""
    experiment, transport = scenario.experiment, scenario.experiment.transport
    stop_ns = TRAFFIC_START_NS + (experiment.duration_ns or _LONGEST_NS)
    host_bps = experiment.topology.uplink(experiment.topology.hosts[0].name).rate_bps
    increase = f"{transport.rate_increase or _DEFAULT_INCREASE_BPS}bps"
    files = "TOPOLOGY", "FLOW", "TRACE", "TRACE_OUTPUT", "FCT_OUTPUT", "PFC_OUTPUT", "QLEN_MON"
    return {
        **{f"{name}_FILE": f"{name.removesuffix('_OUTPUT').lower()}.txt" for name in files},
        "TRACE_OUTPUT_FILE": "trace.tr",
        "SIMULATOR_STOP_TIME": f"{stop_ns / 1e9:.9f}",
        "QLEN_MON_START": stop_ns + 10**9,
        "BUFFER_SIZE": max(1, round(experiment.buffer_bytes / 2**20)),
        "PACKET_PAYLOAD_SIZE": transport.frame_sizes.payload,
        "CC_MODE": 3,
        "U_TARGET": transport.eta or 0.95,
        "MI_THRESH": transport.max_stage or 0,
        "RATE_AI": increase,
        "RATE_HAI": increase,
        "MIN_RATE": "1000Mb/s",
        "INT_MULTI": host_bps // _RATES_BPS[0],
        "L2_CHUNK_SIZE": 4000,
        **dict.fromkeys(("L2_ACK_INTERVAL", "HAS_WIN", "VAR_WIN", "FAST_REACT"), 1),
        **dict.fromkeys(("MULTI_RATE", "ENABLE_TRACE"), 0),
        "KMIN_MAP": _by_rate([4 * bps // 10**9 for bps in _RATES_BPS]),
        "KMAX_MAP": _by_rate([16 * bps // 10**9 for bps in _RATES_BPS]),
        "PMAX_MAP": _by_rate([0.2] * len(_RATES_BPS)),
    }


def _by_rate(values: list[float]) -> str:
    pairs = (f"{bps} {value}" for bps, value in zip(_RATES_BPS, values, strict=True))
    return " ".join((str(len(values)), *pairs))
