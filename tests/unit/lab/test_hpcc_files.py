"""The HPCC simulator's config.txt, and the files that are written in its formats."""

from pathlib import Path

import pyarrow as pa
import pytest

from p4fabric_lab.benchmarks._hpcc_simulator import hpcc_inputs
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.results.hpcc_outputs import fct_text, pfc_text

CONFIG = """\
TOPOLOGY_FILE mix/net.txt
FLOW_FILE mix/flows.txt
SIMULATOR_STOP_TIME 2.5
CC_MODE 3
U_TARGET 0.9
RATE_AI 40Mb/s
RP_TIMER 300
BUFFER_SIZE 8
KMIN_MAP 2 25000000000 100 100000000000 400
KMAX_MAP 2 25000000000 400 100000000000 1600
PMAX_MAP 2 25000000000 0.2 100000000000 0.1
ENABLE_TRACE 1
"""
TOPOLOGY = "4 1 3\n0\n0 1 100Gbps 1us 0\n0 2 100Gbps 1us 0.5\n0 3 25Gbps 1us 0\n"
FLOWS = "3\n1 2 3 100 2500 2.001\n1 2 3 200 1000 2.002\n2 3 3 100 1000 2.003\n"


@pytest.fixture
def config(tmp_path, monkeypatch):
    """Loads sim/mix/config.txt from a folder that its paths are not relative to."""
    monkeypatch.chdir(tmp_path)
    mix = Path("sim/mix")
    mix.mkdir(parents=True)

    def config(*overrides, text=CONFIG, topology=TOPOLOGY, retype=str):
        for name, content in {"config.txt": text, "net.txt": topology, "flows.txt": FLOWS}.items():
            (mix / name).write_bytes(retype(content).encode())
        return load_scenario(str(mix / "config.txt"), overrides)

    return config


@pytest.mark.parametrize(
    "retype",
    [
        str,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", "\t").replace("\n", " \n"),
        lambda text: "\ufeff\n" + text.replace("\n", "\n\n"),
        lambda text: text.replace("CC_MODE 3", "CC_MODE 3 {1: DCQCN, 3: HPCC}"),
    ],
)
def test_a_config_becomes_a_scenario_however_it_is_typed(config, retype):
    scenario = config(retype=retype)
    experiment, transport = scenario.experiment, scenario.experiment.transport
    assert (transport.kind, transport.eta, transport.rate_increase) == ("hpcc", 0.9, 40e6)
    assert (experiment.duration_ns, experiment.ends_early) == (499_000_000, True)
    assert experiment.buffer_bytes == 8 * 2**20
    assert experiment.pfc
    assert experiment.workload.start_ns.tolist() == [0, 10**6, 2 * 10**6]
    assert scenario.exports == ("fct.txt", "pfc.txt")


def test_powertcps_topology_is_the_same_fabric(config):
    dialect = TOPOLOGY.replace("4 1 3", "4 1 1 3").replace("Gbps", "000000000.0")
    assert config(topology=dialect).experiment.topology == config().experiment.topology


def test_every_key_without_effect_is_named_once(config):
    notes = config(text=CONFIG + "MULTI_RATE 1\nGLOBAL_T 1\nU_TARGT 0.5\n").notes
    assert [note.removeprefix("sim/mix/config.txt").partition(" (avail")[0] for note in notes] == [
        ":13: MULTI_RATE: ignored, so results may differ; it is 0 here",
        ": ignored (not used by CC_MODE 3): RP_TIMER, KMIN_MAP, KMAX_MAP, PMAX_MAP",
        ": ignored (traces; --pcap captures packets): ENABLE_TRACE",
        ":15: U_TARGT: ignored, as it is unknown; did you mean 'U_TARGET'?",
    ]


def test_set_takes_the_configs_keys_and_the_scenarios(config):
    experiment = config("CC_MODE=1", "HAS_WIN=0", "seed=5").experiment
    transport = experiment.transport
    assert (transport.kind, transport.increase_interval, experiment.seed) == ("dcqcn", 300_000, 5)
    assert [(e.rate, e.kmin, e.kmax, e.pmax) for e in transport.ecn] == [
        (25e9, 100e3, 400e3, 0.2),
        (100e9, 400e3, 1600e3, 0.1),
    ]


def test_faults_keep_the_simulators_clock_and_a_links_own_error_rate(config):
    own, down, *rest = config("LINK_DOWN=1500 0 3", "ERROR_RATE_PER_LINK=0.01").experiment.faults
    # 1.5 ms after 2 s, where the first flow starts at 2.001 s.
    assert (down.at_ns, down.ports[0].peer) == (500_000, "h3")
    rates = {fault.ports[0].peer: fault.rate for fault in (own, *rest)}
    assert rates == {"h1": 0.01, "h2": 0.5, "h3": 0.01}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("CC_MODE 3", "CC_MODE 10", ":4: CC_MODE: there is no mode 10 here"),
        ("CC_MODE 3", "CC_MODE", ":4: CC_MODE: no value"),
        ("0.9", "0,9", ":5: U_TARGET: expected one value"),
        ("0.9", "95", ":5: U_TARGET: transport.eta: 95.0 is not from 0 to 1"),
        ("2.5", "2", ":3: SIMULATOR_STOP_TIME: this is not after the first flow"),
        ("net.txt", "nett.txt", ":1: TOPOLOGY_FILE: mix/nett.txt is not here"),
        ("FLOW_FILE mix/flows.txt", "", ": FLOW_FILE: this is required"),
        ("ENABLE_TRACE 1", "LINK_DOWN 5 0 9", ":12: LINK_DOWN: the topology has no node 9"),
        ("ENABLE_TRACE 1", "LINK_DOWN 5 1 2", ":12: LINK_DOWN: faults.0.link_down.link: h1 has no"),
    ],
)
def test_a_broken_config_is_refused_at_its_line(config, old, new, message):
    with pytest.raises(BadInputError, match=f"^sim/mix/config.txt{message}"):
        config(text=CONFIG.replace(old, new))


def test_fct_txt_has_the_simulators_addresses_ports_clock_and_ideal(config):
    flows = pa.table({"fct_ns": [5 * 10**6, 7000, None]})
    # Its ideal is 4 us of cable, 1,000 B on each of two links, and the flow with 48 B a packet.
    assert fct_text(config(), {"flows": flows}).splitlines() == [
        f"0b000101 0b000201 10001 200 1000 2002000000 7000 {4160 + 1048 * 8 // 100}",
        f"0b000101 0b000201 10000 100 2500 2001000000 5000000 {4160 + 2644 * 8 // 100}",
    ]


def test_pfc_txt_has_a_line_for_each_pause_and_resumption(config):
    pauses = {"time_ns": [10, 20], "node": ["h2", "s0"], "peer": ["s0", "h3"]}
    tables = {"pauses": pa.table(pauses | {"duration_ns": [50, 5]})}
    assert pfc_text(config(), tables).splitlines() == [
        "2001000010 2 0 1 1",
        "2001000020 0 1 3 1",
        "2001000025 0 1 3 0",
        "2001000060 2 0 1 0",
    ]


def test_the_files_that_bench_gives_the_simulator_hold_the_same_fabric_and_flows(load):
    ours = load(
        "topology.leaf_spine.rate=25Gbps",
        "traffic=[poisson: {sizes: hadoop, load: 0.3}, incast: {senders: 3, size: 9KB}]",
    )
    for name, lines in hpcc_inputs(ours).items():
        Path(name).write_text("\n".join(lines))
    theirs = load_scenario("config.txt")
    for column in ("src", "dst", "size_bytes", "start_ns", "hpcc_port"):
        assert getattr(theirs.flows, column).tolist() == getattr(ours.flows, column).tolist()
    links = [
        [(k.number, k.peer_number, k.rate_bps, k.delay_ns) for k in each.experiment.topology.links]
        for each in (ours, theirs)
    ]
    assert links[0] == links[1]
