"""The models of queues, against max-min shares worked out by hand."""

import pytest

from support.radar_runs import simulate, udp


def star(hosts):
    return {"star": {"hosts": hosts, "rate": "10Gbps", "delay": "2500ns"}}


def wire_gbps(queue_model, rates_gbps):
    traffic = [udp(f"h{n}", "h1", f"{rate}Gbps") for n, rate in enumerate(rates_gbps, 2)]
    flows = simulate(
        topology=star(len(traffic) + 1),
        duration="20ms",
        buffer="100KB",
        queue_model=queue_model,
        traffic=traffic,
    )["flows"]
    return [packets * 1042 * 8 / 20e6 for packets in flows["delivered_packets"].to_pylist()]


@pytest.mark.parametrize("model", ["ideal_fq", "sfq"])
def test_flows_get_their_max_min_shares(model):
    assert wire_gbps(model, [1, 2, 6, 9]) == pytest.approx([1, 2, 3.5, 3.5], rel=0.01)


def test_flows_that_hash_to_one_queue_share_it_as_they_would_a_fifo():
    rates = wire_gbps({"kind": "sfq", "queues": 1}, [1.1, 4.3, 9.7])
    assert sum(rates) == pytest.approx(10, rel=0.01)
    assert rates[2] > 1.5 * rates[1]


def test_packet_pairs_find_the_fair_share_beside_flows_that_never_slow_down():
    traffic = [udp("h2", "h1", "9Gbps"), udp("h3", "h1", "7Gbps")]
    traffic.append({"flow": {"src": "h4", "dst": "h1", "size": "1MB", "start": "100us"}})
    tables = simulate(
        topology=star(4),
        duration="4ms",
        queue_model="ideal_fq",
        transport="packet_pair",
        traffic=traffic,
    )
    third_of_link_ns = 1e6 * 1514 / 1460 * 8 / (10 / 3)
    assert tables["flows"]["fct_ns"][2].as_py() == pytest.approx(third_of_link_ns, rel=0.05)
