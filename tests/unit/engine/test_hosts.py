"""Two hosts on one link, without a switch, and the frames that they send."""

import numpy as np
import pytest
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import checksum

from p4fabric_engine.hosts.algorithm import built_in
from p4fabric_engine.hosts.host import Host
from p4fabric_engine.hosts.traffic import FlowPlan, Traffic
from p4fabric_engine.hosts.transport import Transport
from p4fabric_engine.network.network import Network
from p4fabric_engine.network.world import DropReason
from p4fabric_engine.switch.switch import Switch, SwitchSettings
from support.bench import MICROSECOND_PS
from support.programs import config_of

MILLISECOND_PS = 1000 * MICROSECOND_PS
RATE_BPS, BYTE_PS = 10**10, 800
DATA_HEADER_BYTES, ACK_BYTES = 60, 64


def start(hosts, *, sizes=(0,), rate_bps=0, stop_ps=0, algorithm="hpcc", **settings):
    same = np.ones(len(sizes), np.int64)
    plan = FlowPlan(0 * same, same, 0 * same, np.array(sizes), rate_bps * same, stop_ps * same)
    settings = {"base_rtt_ps": 10**7, "timeout_ps": MILLISECOND_PS, **settings}
    return Traffic(hosts, plan, Transport(algorithm=built_in(algorithm), **settings))


def two_hosts():
    return [Host(0x0A000001, 0x020000000001), Host(0x0A000002, 0x020000000002)]


def pair(seed=0, **flows):
    hosts = two_hosts()
    network = Network([], hosts, seed)
    network.connect(hosts[0].port, hosts[1].port, RATE_BPS, MICROSECOND_PS)
    return network, hosts, start(hosts, **flows)


def test_a_lone_packet_takes_its_time_on_the_wire_and_its_ack_s():
    network, _, traffic = pair(sizes=[300])
    network.run_for(MILLISECOND_PS)
    wire_ps = (300 + DATA_HEADER_BYTES + ACK_BYTES) * BYTE_PS
    assert traffic.flows["finish_ps"][0] == wire_ps + 2 * MICROSECOND_PS


def test_flows_of_one_host_take_turns():
    network, _, traffic = pair(sizes=[10**6] * 3)
    network.run_for(MILLISECOND_PS)
    assert np.ptp(traffic.flows["sent_packets"]) <= 1
    assert traffic.flows["sent_packets"].sum() == -(-MILLISECOND_PS // (1060 * BYTE_PS))


def test_constant_rate_udp_sends_its_rate_on_the_wire():
    network, _, traffic = pair(rate_bps=2 * 10**9, stop_ps=10 * MILLISECOND_PS)
    network.run_for(20 * MILLISECOND_PS)
    [flow] = traffic.flows
    assert flow["sent_packets"] == flow["delivered_packets"] == -(-2 * 10**7 // (8 * 1042))
    assert traffic.unfinished_flows == network.host_packets_in_flight == 0


def test_a_link_loses_its_share_and_records_each_loss():
    network, hosts, traffic = pair(rate_bps=RATE_BPS, stop_ps=50 * MILLISECOND_PS)
    hosts[0].port.loss_probability = 0.1
    network.run_for(60 * MILLISECOND_PS)
    [flow], drops = traffic.flows, network.take_drops()
    assert len(drops) == flow["sent_packets"] - flow["delivered_packets"]
    assert len(drops) / flow["sent_packets"] == pytest.approx(0.1, abs=0.005)
    assert set(drops["reason"]) == {DropReason.LINK_NOISE}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("carrier", ["go_back_n", "irn", "tcp"])
@pytest.mark.parametrize("algorithm", ["dcqcn", "dctcp", "reno"])
def test_every_byte_is_delivered_once_when_both_directions_lose(algorithm, carrier, seed):
    sizes = [1, 1000, 1001, 250_500]
    network, hosts, traffic = pair(seed, sizes=sizes, algorithm=algorithm, carrier=carrier)
    for host in hosts:
        host.port.loss_probability = 0.1
    network.run_for(2000 * MILLISECOND_PS)
    assert traffic.unfinished_flows == network.host_packets_in_flight == 0
    assert traffic.flows["delivered_bytes"].tolist() == sizes
    assert traffic.flows["sent_packets"][-1] > 251


def test_a_flow_stalls_on_a_dead_link_and_finishes_once_it_is_mended():
    network, hosts, traffic = pair(sizes=[5000])
    hosts[0].port.loss_probability = 1
    network.run_for(500 * MILLISECOND_PS)
    assert traffic.stalled_flows == traffic.unfinished_flows == 1
    hosts[0].port.loss_probability = 0
    network.run_for(20 * MILLISECOND_PS)
    assert traffic.stalled_flows == traffic.unfinished_flows == 0


def test_a_data_frame_is_one_that_scapy_reads_as_ipv4_udp_and_a_roce_send():
    hosts, switch = two_hosts(), Switch("tap", [1, 2], SwitchSettings())
    network, frames = Network([switch], hosts), []
    network.connect(hosts[0].port, switch.ports[1].link, RATE_BPS, MICROSECOND_PS)
    switch.load(config_of("tap"))
    switch.on_packet = lambda _, data: frames.append(data)
    traffic = start(hosts, sizes=[1500])
    network.run_for(100 * MICROSECOND_PS)
    assert [len(frame) for frame in frames] == [1000 + DATA_HEADER_BYTES, 500 + DATA_HEADER_BYTES]
    for index, frame in enumerate(frames):
        ip, udp, transport = Ether(frame)[IP], Ether(frame)[UDP], BTH(frame[44:])
        assert (ip.src, ip.dst, ip.id, ip.len) == ("10.0.0.1", "10.0.0.2", index, len(frame) - 14)
        assert checksum(frame[14:34]) == 0
        assert (udp.sport, udp.dport, udp.len) == (traffic.flows["src_port"][0], 4792, ip.len - 20)
        assert (transport.opcode, transport.psn, transport.ackreq) == ([0, 2][index], index, 1)
