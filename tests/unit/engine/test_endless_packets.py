from p4fabric_engine.network.network import Network
from p4fabric_engine.switch.switch import Switch, SwitchSettings
from support.bench import MICROSECOND_PS
from support.programs import config_of
from unit.engine.test_hosts import RATE_BPS, start, two_hosts


def test_a_host_s_packet_that_recirculates_for_ever_is_dropped_so_that_a_run_can_end():
    # The program reads its op from a frame's first byte, which is 2 from a host: swap it with 7.
    config = config_of("journeys")
    for old, new in ((b"0x02", b"swap"), (b"0x07", b"0x02"), (b"swap", b"0x07")):
        config = config.replace(b'"%s"' % old, b'"%s"' % new)
    hosts, switch = two_hosts(), Switch("s1", [1], SwitchSettings())
    network = Network([switch], hosts)
    network.connect(hosts[0].port, switch.ports[1].link, RATE_BPS, MICROSECOND_PS)
    switch.load(config)
    traffic = start(hosts, rate_bps=RATE_BPS, stop_ps=1)
    network.run_for(1000 * MICROSECOND_PS)
    assert (traffic.flows["sent_packets"][0], network.host_packets_in_flight) == (1, 0)
    assert network.take_drops()["switch_hops"].tolist() == [255]
