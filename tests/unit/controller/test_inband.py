"""INT's decoder against the examples of Telemetry Report 2.0, and the finding of bursts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.inet import IP, TCP, UDP

from p4fabric.inband.bursts import BurstFinder
from p4fabric.inband.instructions import bitmap, hop_words
from p4fabric.inband.plan import Plan
from p4fabric.inband.reports import Flow, Hop, ReportError, decode_reports
from p4fabric.layers.inband import IntMd, Report, ReportGroup

GROUP = "21400007 00000003"  # version 2, hardware id 5, number 7; node 3
TCP_HEADER = "9c400050 00000000 00000000 50022000 00000000"
ADDRESSES = "0a000101 0a000201"
FLOW = Flow(0x0A000101, 0x0A000201, 6, 40000, 80)

# "Example with Baseline Metadata and Truncated IPv4"
BASELINE = f"""
    140e0220 50000000 00000000
    00010002 02000064
    45000028 00090000 40060000 {ADDRESSES}
    {TCP_HEADER}"""

# "Example with Embedded INT-MD in a TCP Packet"
EMBEDDED = f"""
    14170120 10000000 00000000
    0000001e
    45000050 00090000 40110000 {ADDRESSES}
    04d2ee5d 003c0000
    18070006
    20000206 90000000 00000000
    00000002 00000014 00000001 0000000a
    {TCP_HEADER}"""


def decode(*parts):
    return decode_reports(bytes.fromhex(GROUP + "".join(parts)))


def hop(node, **known):
    return Hop(**dict.fromkeys(Hop._fields) | {"node": node, **known})


def test_the_specifications_report_of_baseline_metadata():
    (report,) = decode(BASELINE)
    assert (report.hardware_id, report.sequence, report.flow, report.ip_id) == (5, 7, FLOW, 9)
    assert (report.dropped, report.congested, report.tracked) == (False, False, True)
    assert report.own_hop == hop(3, ingress_port=1, egress_port=2, queue_id=2, queue_depth=100)
    assert report.earlier_hops == ()


def test_the_specifications_report_with_a_stack_gives_the_hosts_own_flow():
    (report,) = decode(EMBEDDED)
    hops = [hop(node, queue_id=0, queue_depth=10 * node) for node in (1, 2, 3)]
    assert [*report.earlier_hops, report.own_hop] == hops
    assert (report.flow, report.hops_exceeded, report.mtu_exceeded) == (FLOW, False, False)


def test_the_scapy_layers_build_the_specifications_example():
    md = IntMd(hop_words=2, remaining_hops=6, instructions=0x9000, stack=[2, 20, 1, 10])
    inner = IP(src="10.0.1.1", dst="10.0.2.1", id=9, chksum=0) / UDP(sport=1234) / md
    report = Report(flags="F", bits=0x1000, queue_depth=30) / inner
    packet = ReportGroup(hardware_id=5, sequence=7, node=3) / report
    assert bytes(packet / TCP(sport=40000, chksum=0)) == bytes.fromhex(GROUP + EMBEDDED)


def test_a_packet_may_hold_many_reports_and_the_last_may_run_to_its_end():
    endless = EMBEDDED.replace("14170120", "14ff0120")
    assert decode(BASELINE, endless) == decode(BASELINE) + decode(EMBEDDED)


def test_ones_stand_for_what_is_not_available():
    (report,) = decode(EMBEDDED.replace("00000014", "ffffffff").replace("20000206", "26000206"))
    assert report.earlier_hops[1] == hop(2)
    assert report.hops_exceeded
    assert report.mtu_exceeded


def test_a_drop_report_has_its_reason_after_the_other_metadata():
    dropped = BASELINE.replace("140e0220 5000", "140e02a0 4001").replace("02000064", "00470000")
    (report,) = decode(dropped)
    assert (report.dropped, report.drop_reason, report.own_hop.queue_depth) == (True, 0x47, None)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("21400007", "11400007", "version is 1"),
        ("14170120", "14180120", "shorter than its length"),
        ("14170120", "24170120", "not INT about IPv4"),
        ("14170120", "14170020", "less metadata"),
        ("20000206", "20000306", "do not agree"),
        ("20000206", "20000006", "do not agree"),
        ("18070006", "18410006", "ends within"),
    ],
)
def test_what_is_no_report_is_refused_with_the_cause(old, new, cause):
    with pytest.raises(ReportError, match=cause):
        decode_reports(bytes.fromhex((GROUP + EMBEDDED).replace(old, new)))


@given(st.dictionaries(st.integers(0, 103), st.integers(0, 255), max_size=5), st.integers(0, 104))
def test_damage_never_raises_anything_else(changes, length):
    data = bytearray.fromhex(GROUP + EMBEDDED)
    for place, value in changes.items():
        data[place] = value
    for payload in (bytes(data), bytes(data[:length])):
        try:
            assert all(0 <= report.sequence < 2**22 for report in decode_reports(payload))
        except ReportError:
            continue


def test_instructions_have_the_specifications_bits_and_sizes():
    assert (bitmap(["queue", "node"]), hop_words(["queue", "node"])) == (0x9000, 2)
    assert (bitmap(["egress_time"]), hop_words(["ingress_time", "egress_time"])) == (0x0400, 4)


@given(st.integers(4, 2**19 - 1))
def test_depth_levels_cover_every_depth_from_a_bursts_within_a_fifth(burst_depth):
    levels = Plan(512, 1, burst_depth).depth_levels()
    rest = list(levels.values())
    assert [each.low for each in rest] == [burst_depth, *(each.high + 1 for each in rest[:-1])]
    assert rest[-1].high == 2**19 - 1
    assert all(each.high < 1.2 * each.low + 1 for each in rest)
    assert len(levels) <= 128


def found(samples, until_ns, missed_ns=-(10**9)):
    finder = BurstFinder(quiet_depth=10, calm_ns=1000)
    for time_ns, depth in samples:
        missed = missed_ns if missed_ns <= time_ns else -(10**9)
        finder.see(time_ns, depth, 2 * depth, FLOW, missed)
    finder.finish(until_ns, missed_ns)
    return finder


def test_bursts_that_follow_closely_are_one_incident():
    samples = [(0, 40), (10, 90), (100, 5), (900, 50), (950, 0), (2000, 60), (2020, 10)]
    finder = found(samples, 9000)
    bursts = [(b.start_ns, b.last_ns, b.peak_depth) for b in finder.bursts]
    assert bursts == [(0, 100, 90), (900, 950, 50), (2000, 2020, 60)]
    incidents = [(i.start_ns, i.bursts, i.longest_ns, i.peak_latency_ns) for i in finder.incidents]
    assert incidents == [(0, 2, 100, 180), (2000, 1, 20, 120)]
    assert all(incident.exact and incident.ended for incident in finder.incidents)


def test_a_burst_without_an_end_lasts_until_the_run_does():
    (burst,) = found([(100, 40)], 9000).bursts
    assert (burst.last_ns, burst.ended, burst.exact) == (9000, False, True)


@pytest.mark.parametrize("samples", [[(100, 40)], [(100, 40), (700, 0)], [(600, 40), (700, 0)]])
def test_a_burst_near_a_missing_report_is_not_exact(samples):
    (burst,) = found(samples, 9000, missed_ns=500).bursts
    assert (burst.exact, burst.last_ns) == (False, samples[-1][0])
