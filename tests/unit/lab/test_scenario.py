from ipaddress import IPv4Network
from pathlib import Path

import pytest

from p4fabric.acl import AclRule
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.faults import Blackhole, LinkDown, RandomDrop, SwitchDown
from p4fabric_lab.inputs.scenario import load_scenario

STAR = "topology: {star: {hosts: 3, rate: 1Gbps, delay: 1us}}\nduration: 1ms\n"
READY = sorted((Path(__file__).parents[3] / "topologies").glob("*.yaml"))
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)


@pytest.mark.parametrize("path", READY, ids=lambda path: path.stem)
def test_ready_scenarios_load_by_name_from_anywhere(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scenario = load_scenario(path.stem)
    assert scenario.path.read_text() == path.read_text()
    assert len(scenario.experiment.workload) > 0 or scenario.experiment.features.netbouncer
    assert scenario.notes == ()


def test_paths_are_relative_to_the_scenario(tmp_path):
    (tmp_path / "t.yaml").write_text("star: {hosts: 5, rate: 1Gbps, delay: 1us}")
    (tmp_path / "s.yaml").write_text("topology: t.yaml\nduration: 1ms")
    assert len(load_scenario(str(tmp_path / "s.yaml")).experiment.topology.hosts) == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STAR + "sead: 2", "s.yaml:3: sead: unknown key; did you mean 'seed'?"),
        (STAR + "buffer: 32", "s.yaml:3: buffer: the size 32 has no unit"),
        (STAR + "seed: true", "s.yaml:3: seed: expected a number"),
        (STAR + "duration: 2ms", 's.yaml:3: found duplicate key "duration"'),
        (STAR + "traffic:\n  - udp: {src: h1,", "s.yaml:4: invalid YAML: it ends inside"),
        (STAR + "traffic:\n  - udp:", "s.yaml:4: traffic.0.udp: no value is given"),
        (
            STAR + "traffic:\n  - flow:\n      src: h1\n      dst: h9\n      size: 1MB",
            "s.yaml:6: traffic.0.flow.dst: unknown host 'h9'; available: h1, h2, h3",
        ),
        (
            STAR + "features:\n  loss_radar: {epoc: 1ms}",
            "s.yaml:4: features.loss_radar.epoc: unknown key; did you mean 'epoch'?",
        ),
        (STAR + "features: {zzz: {}}", "s.yaml:3: features.zzz: unknown key; available: "),
        (STAR + "pfc: true\nbuffer: 4KB", "s.yaml:3: pfc: the ports of s1 need"),
        (
            STAR + "transport: dcqnc",
            "s.yaml:3: transport.kind: there is no transport 'dcqnc'",
        ),
        (STAR + "seed: 2024-13-01", "s.yaml: invalid YAML"),
        (STAR.replace("1ms", "3601s"), "s.yaml:2: duration: 3601 s is outside the limits"),
        (STAR.replace("duration: 1ms", ""), "s.yaml:1: there is nothing to run"),
        (
            STAR.replace(
                "duration: 1ms", "traffic: [poisson: {sizes: hadoop, load: 1%, stop: 1ns}]"
            ),
            "s.yaml:2: traffic: this yields no flows",
        ),
        (STAR + "control_latency: 0", "s.yaml:3: control_latency: 0 ns is outside the limits, 10"),
        ("star: {hosts: 3}", "s.yaml:1: this is a topology"),
        ("# nothing", "s.yaml:1: expected a scenario"),
        (ALIAS_BOMB, "s.yaml: its aliases expand"),
        ("a: &a [*a]", "s.yaml: it is nested too deeply"),
        ("[" * 5000, "s.yaml: it is nested too deeply"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_refusal_names_the_file_the_place_and_the_cause(refusal, text, message):
    assert refusal(text=text).startswith(message)


def test_text_that_is_not_utf8_is_refused(tmp_path):
    (tmp_path / "s.yaml").write_bytes(STAR.encode() + b"# 1 \xb5s")
    with pytest.raises(BadInputError, match=r"s\.yaml:3: this is not UTF-8"):
        load_scenario(str(tmp_path / "s.yaml"))


@pytest.mark.parametrize(
    ("value", "on"), [("", True), ("{}", True), ("true", True), ("false", False)]
)
def test_a_named_feature_is_on_unless_it_is_false(load, value, on):
    features = load(text=f"{STAR}features:\n  loss_radar: {value}").experiment.features
    assert (features.loss_radar is not None, features.flow_radar) == (on, None)


def test_set_changes_adds_appends_and_removes(load):
    text = STAR + (
        "transport: hpcc\nfeatures: {loss_radar: {}}\ntraffic:\n"
        "  - flow: &shared {src: h1, dst: h2, size: 1KB}\n  - flow: *shared"
    )
    experiment = load(
        "transport.eta=0.9",
        "traffic.1.flow.size=2KB",
        "traffic.2={flow: {src: h2, dst: h3, size: 3KB}}",
        "features.loss_radar=null",
        "duration=null",
        text=text,
    ).experiment
    assert (experiment.transport.kind, experiment.transport.eta) == ("hpcc", 0.9)
    assert experiment.workload.size_bytes.tolist() == [1000, 2000, 3000]
    assert (experiment.features.loss_radar, experiment.duration_ns) == (None, None)


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("seed", "write KEY=VALUE"),
        ("duration=5", "duration: the time 5 has no unit"),
        ("duration.at=5", "duration is '10ms', which has no keys"),
        ("faults.3.link_down={}", "faults is a list"),
        ("featurs.loss_radar={}", "featurs: unknown key; did you mean 'features'?"),
    ],
)
def test_a_bad_override_is_blamed_and_not_the_file(refusal, assignment, cause):
    assert refusal(assignment).startswith(f"--set {assignment}: {cause}")


def test_faults_resolve_to_ports_and_hosts(load):
    experiment = load(
        "faults.0.random_drop={link: [spine1, leaf2], rate: 1%, one_way: true, at: 1ms}",
        "faults.1.link_down={link: [leaf1, h1], at: 2ms, until: 3ms}",
        "faults.2.switch_down={switch: spine2}",
        "faults.3.blackhole={switch: spine1, dst: h3}",
    ).experiment
    topology = experiment.topology
    assert experiment.faults == (
        RandomDrop((topology.ports["spine1"][2],), 0.01, at_ns=10**6),
        LinkDown((topology.ports["leaf1"][1], topology.uplink("h1")), at_ns=2e6, until_ns=3e6),
        SwitchDown("spine2"),
        Blackhole("spine1", topology.hosts[2]),
    )


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("faults=[link_down: {link: [leaf1, leaf2]}]", "leaf1 has no link to leaf2"),
        ("faults=[switch_down: {switch: h1}]", "h1 is a host"),
        ("faults=[switch_down: {switch: leaf1, at: 2ms, until: 1ms}]", "must end after it begins"),
        ("faults=[random_drop: {link: [h1, leaf1], rate: 5}]", "5 is not from 0 to 1"),
        ("faults=[black_hole: {}]", "did you mean 'blackhole'?"),
        ("faults=[{switch_down: {switch: leaf1}, at: 1ms}]", "indent it under switch_down"),
        ("acl=[deny: {src: 10.0.1.1/24}]", "has host bits set"),
        ("acl=[deny: {dst_port: 65536}]", "65535"),
        ("acl=[deny: {proto: 256}]", "255"),
        ("transport.eta=0", "greater than 0"),
    ],
)
def test_bad_settings_are_refused(refusal, override, cause):
    assert cause in refusal(override)


def test_acl_rules_take_hosts_addresses_and_prefixes(load):
    rules = (
        "acl=[permit: {src: h3, proto: udp, dst_port: 53}, deny: {src: 10.0.2.0/24, dst: 10.0.1.1}]"
    )
    assert load(rules).experiment.acl == (
        AclRule(False, src=IPv4Network("10.0.2.1/32"), proto=17, dst_port=53),
        AclRule(True, src=IPv4Network("10.0.2.0/24"), dst=IPv4Network("10.0.1.1/32")),
    )


def test_a_fault_that_comes_too_late_is_noted(load):
    [note] = load("faults=[switch_down: {switch: leaf1, at: 10ms}]").notes
    assert "begins only after the duration" in note


def test_queues_are_sampled_only_when_asked_and_within_bounds(load, refusal):
    assert load().experiment.queue_sample_ns is None
    # 2,000 samples of 10 ms.
    assert load("record=[queues]").experiment.queue_sample_ns == 5000
    assert "rows are over the limit" in refusal("record=[queues]", "queue_interval=1ns")


def test_a_large_file_is_read_and_refused_as_a_small_one_is(load, refusal):
    head = "#" * 30_000 + "\ntopology: {star: {hosts: 2, rate: 1Gbps, delay: 1us}}\nduration: 1ms\n"
    # YAML 1.1 would take this for octal, and older parsers refuse a colon inside brackets.
    assert load(text=head + "seed: 010").experiment.seed == 10
    assert refusal(text=head + "apps: [a:b]").startswith("s.yaml:4: apps.0: cannot read")
    assert refusal(text=head + "seed: x").startswith("s.yaml:4: seed:")
    assert "use spaces, not tabs" in refusal(text=head + "features:\n\tint: {}")
    assert "nested too deeply" in refusal(text=head + "seed: " + "[" * 100 + "]" * 100)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.yaml", "hosts: []\nswitches:\xa0[]\nlinks: []\n", "t.yaml:2: invalid YAML: this line"),
        ("t.json", '{"hosts": [1,\n]}', "t.json:2: invalid JSON: remove the comma before ]"),
        ("t.json", "// a note\n{}", "t.json:1: invalid JSON: it cannot hold comments"),
    ],
)
def test_a_slip_that_is_hard_to_see_is_named(refusal, name, text, message):
    assert refusal(f"topology={name}", files={name: text}).startswith(message)


def test_a_name_without_its_suffix_suggests_the_file(load):
    load()
    with pytest.raises(BadInputError, match=r"did you mean 's\.yaml'"):
        load_scenario("s")
