"""Times htsim's HPCC on a scenario's flows. It builds a fat tree of its own, of the same shape."""

from pathlib import Path

from p4fabric_lab.benchmarks import Benchmark
from p4fabric_lab.benchmarks._peer import OUTPUT, check_plain_hpcc, time_peer
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import Scenario

_OPTION = "--htsim"
_LARGEST_FLOW_BYTES = 2**31 - 1
# It has no way to stop after the last flow. To idle costs it next to nothing.
_PATIENCE = 10


def check_comparable(scenario: Scenario) -> None:
    check_plain_hpcc(scenario, _OPTION)
    topology = scenario.experiment.topology
    k = len(topology.ports[topology.switches[0]])
    is_fat_tree = (
        (len(topology.hosts), len(topology.switches)) == (k**3 / 4, 5 * k**2 / 4)
        and all(len(topology.ports[switch]) == k for switch in topology.switches)
        and len({(link.rate_bps, link.delay_ns) for link in topology.links}) == 1
    )
    if not is_fat_tree:
        raise BadInputError(f"{_OPTION}: it has only a plain fat_tree, of one rate and one delay")
    if scenario.flows.start_ns.any():
        raise BadInputError(f"{_OPTION}: its HPCC starts all flows at 0, and these start later")
    if scenario.flows.size_bytes.max(initial=0) > _LARGEST_FLOW_BYTES:
        raise BadInputError(f"{_OPTION}: its flows have {_LARGEST_FLOW_BYTES:,} bytes at most")


def time(program: Path, scenario: Scenario, ours: Benchmark) -> Benchmark:
    experiment, link = scenario.experiment, scenario.experiment.topology.links[0]
    payload_bytes = experiment.transport.frame_sizes.payload
    ports = len(experiment.topology.ports[experiment.topology.switches[0]])
    options = {
        "-tm": "flows.cm",
        "-nodes": len(experiment.topology.hosts),
        "-linkspeed": link.rate_bps / 1e6,
        "-hop_latency": link.delay_ns / 1e3,
        "-mtu": payload_bytes,
        "-q": experiment.buffer_bytes // ports // payload_bytes,
        "-strat": "ecmp_host",
        "-paths": 1,
        "-end": int(experiment.duration_ns or _PATIENCE * ours.measures["simulated_ns"]) // 1000,
    }
    command = [str(program.resolve()), *(str(word) for pair in options.items() for word in pair)]
    return time_peer("htsim", ours, command, {"flows.cm": traffic_matrix(scenario)}, _finished)


def traffic_matrix(scenario: Scenario) -> list[str]:
    flows = scenario.flows
    rows = zip(flows.src, flows.dst, flows.size_bytes, strict=True)
    return [
        f"Nodes {len(scenario.experiment.topology.hosts)}",
        f"Connections {len(flows)}",
        *(
            f"{src}->{dst} id {number} start 0 size {size}"
            for number, (src, dst, size) in enumerate(rows, 1)
        ),
    ]


def _finished(folder: Path) -> int:
    with (folder / OUTPUT).open("rb") as lines:
        return sum(b" finished at " in line for line in lines)
