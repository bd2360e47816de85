"""Linux's own TCP through the features that rewrite, reorder or reroute it."""

from p4fabric_lab.reproductions.presto.linux import copy_file
from p4fabric_lab.targets.emulation.linux_tcp import Streams, measure_outage, try_linux_tcp
from support.emulation import needing, on_both_targets
from support.radar_runs import leaf_spine


@on_both_targets
def test_presto_delivers_a_file_intact_and_in_order_over_paths_of_unlike_delays(target):
    trial = copy_file(target, 1_000_000)
    assert (trial.file_is_intact, trial.checksum_errors) == (True, 0)
    # A hold-up can outlast the time-out, or cause a retransmission, which lets one flowcell by.
    assert trial.health.overloaded or trial.out_of_order_packets <= 65_536 // 1500


@on_both_targets
def test_acdc_and_a_limiter_keep_checksums_valid_and_a_tenant_to_its_rate(target):
    limiter = {"kind": "spring", "tenants": [{"host": "h1", "rate": "8Mbps"}]}
    keys = {
        "topology": {"star": {"hosts": 2, "rate": "100Mbps", "delay": "1ms"}},
        "features": {"acdc": {}, "rate_limiter": limiter},
    }
    trial = try_linux_tcp(target, keys, ["h1"], "h2", seconds=1, file_bytes=500_000)
    assert (trial.file_is_intact, trial.checksum_errors) == (True, 0)
    assert 0 < trial.goodputs_bps[0] < 8.5e6


@needing("live")
def test_with_blink_connections_outlive_a_black_hole():
    """Unrerouted, a third would be silent for 4.5 s. `reproduce blink` has the time it takes."""
    scenario = {
        "topology": leaf_spine("20Mbps", leaves=2, spines=3),
        "features": {"blink": {}},
        "faults": [{"blackhole": {"switch": "spine1", "dst": "h3", "at": "500ms"}}],
        "duration": "5s",
    }
    outage = measure_outage("live", scenario, Streams("h1", "h3", 36, 0.1))
    assert ("reroute", "leaf1->spine1") in [(row["kind"], row["place"]) for row in outage.findings]
    assert max(outage.longest_silences_s) < 4
