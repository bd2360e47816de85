import asyncio
import json
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.document import parse_document
from p4fabric_lab.limits import MAX_NESTING
from p4fabric_lab.serve.check import check_config, rehearse
from p4fabric_lab.serve.config import load_config

SHAPE = {"leaves": 2, "spines": 1, "hosts_per_leaf": 1, "rate": "1Gbps", "delay": "1us"}
SWITCHES = {
    "leaf1": "127.0.0.1:9559",
    "leaf2": "[::1]:9559",
    "spine1": {"address": "127.0.0.1:9559", "device_id": 2, "kind": "bmv2"},
}
GOOD = {"topology": {"leaf_spine": SHAPE}, "switches": SWITCHES}
READS_EARLY = """
from p4fabric.app import App
class Early(App):
    async def install(self, fabric):
        await fabric.switches["leaf1"].read_counter("drops.packets", [1])
"""


def written(folder, keys):
    (folder / "c.yaml").write_text(json.dumps(keys, indent=1))
    return folder / "c.yaml"


def test_a_switch_takes_the_defaults_that_it_does_not_set(tmp_path):
    path = written(tmp_path, {**GOOD, "switch_defaults": {"kind": "engine", "device_id": 1}})
    found = {name: (s.kind, s.device_id) for name, s in check_config(path).switches.items()}
    assert found == {"leaf1": ("engine", 1), "leaf2": ("engine", 1), "spine1": ("bmv2", 2)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"switches": {"leaf1": "a:1"}}, r"c.yaml:\d+: switches: no address .* leaf2, spine1"),
        ({"switches": {**SWITCHES, "leaf9": "a:1"}}, "switches.leaf9: unknown switch"),
        ({"switches": {**SWITCHES, "leaf2": "127.0.0.1:9559"}}, "leaf1 has this address"),
        ({"switches": {**SWITCHES, "leaf2": "unix:/run/x"}}, "not a host and a port"),
        ({"switches": {**SWITCHES, "leaf2": 9559}}, "switches.leaf2.address"),
        ({"switch_defaults": {"server_name": "s"}}, "no effect without `tls`"),
        ({"traffic": []}, "traffic: unknown key"),
        ({"features": {"loss_radar": {"black_boxes": ["s9"]}}}, "black_boxes.0: unknown switch"),
        ({"features": {"int": {"watch": [{"src": "h9"}]}}}, "watch.0.src: unknown host"),
        ({"features": {"scheduler": {"kind": "afq", "rotation": "controller"}}}, "queues"),
        ({"transport": "hpcc", "features": {"load_balancer": "scatter"}}, "the same path"),
        ({"transport": "rcp", "features": {"priorities": {}}}, "wait in one queue"),
        ({"features": {"load_balancer": "presto"}}, "set `reorder_buffer: false`"),
        ({"tls": {"authority": "c.yaml"}}, "tls.authority: c.yaml holds no PEM"),
        ({"tls": {"authority": "none.pem"}}, "cannot read"),
        ({"tls": {"authority": "c.yaml", "key": "k"}}, "both a certificate and its key"),
        ({"lease": "1ms"}, "lease: 1 ms is outside the limits"),
        ({"apps": ["early.py"]}, "early.py:5: SwitchUnreachableError"),
    ],
)
def test_a_bad_config_is_refused_by_place_and_cause(tmp_path, change, message):
    (tmp_path / "early.py").write_text(READS_EARLY)
    with pytest.raises(BadInputError, match=message):
        check_config(written(tmp_path, GOOD | change))


@pytest.mark.parametrize("name", ["c.yaml", "c.json"])
def test_nesting_is_taken_up_to_its_limit(tmp_path, name):
    parse_document("[" * MAX_NESTING + "]" * MAX_NESTING, tmp_path / name)
    for depth in (MAX_NESTING + 1, 5000):
        with pytest.raises(BadInputError, match=f"the limit is {MAX_NESTING} levels"):
            parse_document("[" * depth + "]" * depth, tmp_path / name)


KEYS = st.sampled_from(
    [
        *("topology", "switches", "switch_defaults", "features", "acl", "tls", "transport"),
        *("leaf1", "address", "device_id", "ticker", "authority", "int", "deny", "lease", "buffer"),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("a1:./\0 sé", max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(KEYS, VALUES)
def test_any_value_is_taken_or_refused_in_words(tmp_path_factory, key, value):
    path = written(tmp_path_factory.getbasetemp(), {**GOOD, key: value})
    with suppress(BadInputError):
        assert load_config(path).switches.keys() == SWITCHES.keys()


def test_a_term_runs_the_files_as_they_were_checked(tmp_path):
    """A standby's first term, or the one after a refused reload, may come days later."""
    (tmp_path / "app.py").write_text("from p4fabric.app import App\nclass Mine(App): pass")
    compiled = Path(__file__).parents[2] / "programs/compiled"
    files = [Path(shutil.copy(each, tmp_path)) for each in compiled.glob("services.*")]
    config = check_config(
        written(tmp_path, GOOD | {"program": "services.json", "apps": ["app.py"]})
    )
    for path in (*files, tmp_path / "app.py"):
        path.write_text("half saved (")
    asyncio.run(rehearse(config))
    assert [type(app).__name__ for app in config.new_apps()] == ["Mine"]


@pytest.mark.parametrize("socket", ["ticks.sock", "@ticks"])
def test_a_tickers_path_is_relative_to_the_config(tmp_path, socket):
    switches = SWITCHES | {"leaf1": {"address": "127.0.0.1:9559", "ticker": socket}}
    found = load_config(written(tmp_path, GOOD | {"switches": switches})).switches["leaf1"].ticker
    assert found == {"ticks.sock": f"{tmp_path}/ticks.sock", "@ticks": "@ticks"}[socket]
