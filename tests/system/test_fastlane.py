"""FastLane on `sim`: fourteen servers answer h1 at once, through queues of 20 KB."""

import pytest

from p4fabric_lab.errors import BadInputError
from support.radar_runs import assert_exact, rows, simulate, udp

TIMEOUT_NS = 10**7
TOPOLOGY = {
    "leaf_spine": {"leaves": 4, "spines": 2, "hosts_per_leaf": 4, "rate": "10Gbps", "delay": "1us"}
}
INCAST = [{"flow": {"src": f"h{n}", "dst": "h1", "size": "30KB"}} for n in range(3, 17)]


def incast(features, traffic=INCAST, transport=(), **more):
    transport = {"kind": "reno", "timeout": f"{TIMEOUT_NS}ns", **dict(transport)}
    keys = {"topology": TOPOLOGY, "queue_limit": "20KB", "traffic": traffic, **more}
    return simulate(features=features, transport=transport, **keys)


def last_ns(tables):
    flows = tables["flows"].to_pylist()
    return max(flow["fct_ns"] for flow in flows if flow["kind"] != "udp")


def capped(tables):
    drops = tables["drops"].to_pylist()
    return sum(row["packets"] for row in drops if row["reason"] == "notice_cap")


def test_no_queue_passes_the_limit():
    queues = incast({}, record=["queues"])["queues"]["bytes"].to_pylist()
    assert 18_000 < max(queues) <= 20_000


@pytest.mark.parametrize("balancer", ["ecmp", "scatter"])
def test_an_incast_ends_without_a_time_out_and_repeats_only_what_was_lost(balancer):
    assert last_ns(incast({"load_balancer": balancer})) > TIMEOUT_NS
    tables = incast({"load_balancer": balancer, "fastlane": {}})
    assert last_ns(tables) < 2 * len(INCAST) * 30_000 * 8 / 10
    flows = tables["flows"].to_pylist()
    repeats = sum(flow["sent_packets"] - flow["delivered_packets"] for flow in flows)
    assert repeats == len(tables["true_losses"]) > 0


def test_dropped_handshakes_and_acks_are_sent_again_at_once():
    # Frames as small as these can fill a queue to within less than an ACK.
    flood = [
        {"flow": {"src": f"h{n}", "dst": "h1", "size": "50KB"}} for n in range(2, 17) if n != 5
    ]
    probes = [
        {"flow": {"src": src, "dst": dst, "size": "500B", "start": f"{start}us"}}
        for src, dst in (("h1", "h5"), ("h5", "h1"))
        for start in range(4, 400, 4)
    ]
    tables = incast({"fastlane": {}}, flood + probes, {"payload": "64B"}, queue_limit="10KB")
    lost = tables["true_losses"].to_pylist()
    of_probes = [row for row in lost if row["src_ip"] == tables["flows"]["src_ip"][-1].as_py()]
    # A SYN-ACK, an ACK and a SYN.
    assert {(True, 0), (True, 1), (False, 0)} <= {
        (row["src_port"] == 5002, min(row["ip_id"], 1)) for row in of_probes
    }
    assert last_ns(tables) < TIMEOUT_NS


def test_beyond_the_caps_notices_use_only_idle_ports_and_then_senders_time_out():
    tight = {"bandwidth": 1e-6, "buffer": "256B"}
    strict = incast({"fastlane": {**tight, "work_conserving": False}})
    assert capped(strict) > len(strict["true_losses"]) / 2
    assert last_ns(strict) > TIMEOUT_NS
    assert last_ns(incast({"fastlane": tight})) < TIMEOUT_NS
    backwards = [udp(f"h{n}", "h3", "10Gbps", stop="1ms") for n in (1, 2)]
    assert capped(incast({"fastlane": tight}, INCAST + backwards)) > 0


def test_what_codel_drops_is_noticed_too_and_cannot_go_back_and_forth_for_ever():
    def with_codel(target, traffic):
        codel = {"target": target, "interval": "10us"}
        features = {"codel": codel, "load_balancer": "scatter", "fastlane": {}}
        return incast(features, traffic, queue_limit="10MB", duration="200ms")

    # Under scatter, only a notice or a time-out repairs a loss.
    few = with_codel("8us", INCAST[:3])
    assert len(few["true_losses"]) > 0
    assert last_ns(few) < TIMEOUT_NS
    assert with_codel("2us", INCAST)["flows"]["fct_ns"].null_count == 0


@pytest.mark.parametrize("balancer", ["ecmp", "scatter"])
@pytest.mark.parametrize("caps", [{}, {"buffer": "128B", "work_conserving": False}])
def test_loss_radar_stays_exact_even_when_notices_are_lost(balancer, caps):
    noise = {"random_drop": {"link": ["leaf1", "spine1"], "rate": 0.02}}
    features = {"fastlane": caps, "loss_radar": {}, "load_balancer": balancer}
    tables = incast(features, faults=[noise])
    assert rows(tables["true_losses"], "cause").keys() == {("congestion",), ("random",)}
    assert (capped(tables) > 0) == bool(caps)
    assert_exact(tables)


def test_a_notice_sheds_what_int_and_conga_put_in_the_segment():
    assert last_ns(incast({"fastlane": {}, "int": {}, "load_balancer": "conga"})) < TIMEOUT_NS


def test_threads_change_nothing():
    one, two = (incast({"fastlane": {}}, threads=threads)["flows"] for threads in (1, 2))
    assert one.equals(two)


@pytest.mark.parametrize(
    ("features", "kind", "cause"),
    [
        ({"fastlane": {}}, "dcqcn", "nothing else answers a notice"),
        ({"fastlane": {}, "scheduler": {"kind": "afq"}}, "reno", "to choose each packet's queue"),
        ({"fastlane": {"bandwidth": 0}}, "reno", "fastlane.bandwidth"),
        ({"fastlane": {"buffer": "10B"}}, "reno", "fastlane.buffer"),
    ],
)
def test_what_cannot_work_is_refused(features, kind, cause):
    with pytest.raises(BadInputError, match=cause):
        incast(features, transport={"kind": kind})
