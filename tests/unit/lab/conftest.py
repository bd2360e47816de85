from textwrap import dedent

import pytest

from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import load_scenario

_BASE = """\
topology:
  leaf_spine: {leaves: 2, spines: 2, hosts_per_leaf: 2, rate: 10Gbps, delay: 1us}
duration: 10ms
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads s.yaml, which is a small leaf-spine fabric unless `text` is given, with overrides."""
    monkeypatch.chdir(tmp_path)

    def load(*overrides, text=_BASE, files=None):
        for name, content in {"s.yaml": text, **(files or {})}.items():
            (tmp_path / name).write_bytes(dedent(content).encode())
        return load_scenario("s.yaml", overrides)

    return load


@pytest.fixture
def refusal(load):
    def refusal(*overrides, **files):
        with pytest.raises(BadInputError) as caught:
            load(*overrides, **files)
        return str(caught.value)

    return refusal
