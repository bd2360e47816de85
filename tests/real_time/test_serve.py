"""`p4fabric serve` over gRPC, against the engine and BMv2. `support.serve_story` acts it out."""

from collections import Counter
from itertools import pairwise

import pytest

from support import serve_story
from support.emulation import BMV2, isolated

# The radars swap their banks every epoch, which a new controller goes on doing.
BANKS = {"loss_radar.mode", "flow_radar.mode"}


@pytest.fixture(scope="module", params=["engine", BMV2])
def seen(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    if request.param == "engine":
        return serve_story.tell(None, "engine", folder)
    return isolated(serve_story.tell, "bmv2", folder)


def tables_in(writes):
    return {table for each in writes.values() for table in each} - BANKS


def test_a_hung_switch_holds_up_no_other(seen):
    assert seen["timeouts_awaited"] == 0


def test_two_kills_and_a_reload_drop_no_packet(seen):
    assert seen["delivered"] == seen["sent"] > 100
    assert seen["losses"] == []


@pytest.mark.parametrize("event", ["takeover", "restart"])
def test_the_next_controller_pushes_no_pipeline_and_rewrites_no_entry(seen, event):
    assert seen["standby"] == "standby"
    assert tables_in(seen[event]) == set()


def test_no_epoch_is_counted_twice_and_what_is_missing_is_a_gap(seen):
    counts = [row for row in seen["flow_counts"] if row["switch"] == "leaf1"]
    assert set(Counter((row["epoch"], row["src_port"]) for row in counts).values()) == {1}
    assert 0 < sum(row["packets"] for row in counts) < seen["sent"]
    # A flow sends a packet every 83 ms, so an epoch that held older ones would have too many.
    for row in counts:
        assert row["packets"] <= (row["end_ns"] - row["start_ns"]) / 83e6 + 12
    gaps = [
        (gap["time_ns"], gap["until_ns"])
        for gap in seen["gaps"]
        if gap["table_name"] == "all"
        or (gap["table_name"], gap["place"]) == ("flow_counts", "leaf1")
    ]
    spans = sorted({(row["start_ns"], row["end_ns"]) for row in counts})
    holes = [(end, start) for (_, end), (start, _) in pairwise(spans) if start > end]
    assert len(holes) >= 3
    # A gap allows for three epochs, which a busy machine makes longer.
    slack_ns = max(0, 2 * max(end - start for start, end in spans) - 3 * seen["epoch_ns"])
    for since_ns, until_ns in holes:
        since_ns += slack_ns
        for start_ns, end_ns in sorted(gaps):
            since_ns = max(since_ns, end_ns) if start_ns <= since_ns else since_ns
        assert since_ns >= until_ns


def test_a_bad_config_is_refused_and_a_good_one_writes_only_what_it_changes(seen):
    status, writes = seen["bad_reload"]
    assert "unknown host 'h9'" in str(status)
    assert tables_in(writes) == set()
    assert tables_in(seen["reload"]) == {"acl.rules", "acl_audit.rules", "liveness.probes"}
    assert seen["disconnections"] == 0


def test_a_dead_link_is_one_finding_for_all_controllers_and_fails_the_cabling_check(seen):
    before_restarts = sorted(seen["findings"], key=lambda row: row["time_ns"])
    kinds = [row["kind"] for row in before_restarts if row["place"] == "leaf1->spine3"]
    earlier = kinds[: kinds.index("cabling")]
    assert earlier.count("link_down") - earlier.count("link_up") == 1
    miscabled = {row["place"] for row in seen["findings"] if row["kind"] == "cabling"}
    assert miscabled == {"leaf1->spine3", "spine3->leaf1"}


def test_malformed_messages_are_counted_and_crash_nothing(seen):
    counted = {name: n for name, n in seen["counted"].items() if name.startswith("malformed")}
    assert list(counted.values()) == [serve_story.GARBAGE] * 3, counted
    assert (seen["totals"]["app_crashes"], seen["status"]) == (0, 0)


def test_restarted_switches_converge_though_one_call_in_ten_fails(seen):
    assert seen["failed"] > 0
    assert seen["held_again"] == seen["held"]
    assert all(seen["held"].values())
    reasons = {gap["reason"] for gap in seen["gaps"] if gap["table_name"] == "link_load"}
    assert reasons <= {"restart", "unreachable"}
