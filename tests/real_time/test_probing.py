"""Probes on `live` and on stock BMv2."""

from support.emulation import emulate, on_both_targets
from support.radar_runs import leaf_spine


@on_both_targets
def test_a_hosts_lossy_link_is_found_and_its_probes_are_no_true_losses(target):
    scenario = {
        "topology": leaf_spine("10Mbps", leaves=2, spines=2),
        "duration": "1s",
        "features": {"netbouncer": {"probes": 50, "epoch": "1s"}},
        "faults": [{"random_drop": {"link": ["h1", "leaf1"], "rate": 0.3}}],
    }
    tables = emulate(target, **scenario).tables
    links = tables["link_probes"].to_pylist()
    assert {(row["node"], row["peer"]) for row in links if row["faulty"]} == {("h1", "leaf1")}
    assert len(tables["true_losses"]) == 0
