import numpy as np
import pytest

FLOWS = "2\n1 2 3 100 5000 2.000000125\n4 3 3 100 70 2\n"


def poisson(sizes="hadoop", more=""):
    return f"poisson: {{sizes: {sizes}, load: 0.3, {more}}}"


@pytest.mark.parametrize(("sizes", "duration_s"), [("hadoop", 10), ("web_search", 30)])
def test_poisson_traffic_offers_its_load(load, sizes, duration_s):
    flows = load(f"traffic=[{poisson(sizes)}]", f"duration={duration_s}s").experiment.workload
    assert flows.size_bytes.sum() * 8 / duration_s == pytest.approx(0.3 * 4 * 10e9, rel=0.05)
    assert len(set(zip(flows.src.tolist(), flows.dst.tolist(), strict=True))) == 4 * 3
    assert (flows.src != flows.dst).all()
    # The gaps of a Poisson process are exponential, so their deviation equals their mean.
    gaps_ns = np.diff(flows.start_ns)
    assert gaps_ns.min() >= 0
    assert gaps_ns.std() == pytest.approx(gaps_ns.mean(), rel=0.05)


@pytest.mark.parametrize("cdf", ["1000 50\n3000 100\n", "1000 0.5\n3000 1.0\n"])
def test_sizes_follow_a_cdf_of_percentages_or_fractions(load, cdf):
    sizes = load(
        f"traffic=[{poisson('c.txt')}]", files={"c.txt": cdf}
    ).experiment.workload.size_bytes
    assert np.quantile(sizes, [0.25, 0.75]) == pytest.approx([1000, 2000], rel=0.05)
    # 30% of 40 Gb/s for 10 ms is 15 MB, in flows of 1,500 B on average.
    assert len(sizes) == pytest.approx(10_000, rel=0.05)


def test_the_seed_decides_the_traffic(load):
    def starts(seed):
        return load(f"traffic=[{poisson()}]", f"seed={seed}").experiment.workload.start_ns.tolist()

    assert starts(1) == starts(1) != starts(2)


def test_changing_one_item_leaves_another_alone(load):
    def later_sizes(first_item):
        flows = load(f"traffic=[{first_item}, {poisson(more='start: 5ms')}]").experiment.workload
        return flows.size_bytes[flows.start_ns >= 5e6].tolist()

    assert later_sizes(poisson(more="stop: 1ms")) == later_sizes(poisson(more="stop: 4ms")) != []


def test_each_incast_has_distinct_senders_and_one_receiver(load):
    incast = "traffic=[incast: {senders: 3, size: 10KB, load: 0.2}]"
    flows = load(incast, "duration=100ms").experiment.workload
    assert flows.size_bytes.sum() == pytest.approx(0.2 * 40e9 / 8 * 0.1, rel=0.05)
    for src, dst in zip(flows.src.reshape(-1, 3), flows.dst.reshape(-1, 3), strict=True):
        assert (len({*dst}), len({*src, *dst})) == (1, 4)


def test_an_incast_without_a_load_happens_once(load):
    flows = load(
        "traffic=[incast: {senders: 3, size: 1KB, dst: h2, start: 1us}]"
    ).experiment.workload
    assert sorted(zip(flows.src, flows.dst, flows.start_ns, strict=True)) == [
        (src, 1, 1000) for src in (0, 2, 3)
    ]


@pytest.mark.parametrize(("stop", "stop_ns"), [("", 1e7), ("stop: 2ms", 2e6), ("stop: 1s", 1e7)])
def test_udp_stops_with_the_run_at_the_latest(load, stop, stop_ns):
    flows = load(f"traffic=[udp: {{src: h1, dst: h2, rate: 2Gbps, {stop}}}]").experiment.workload
    assert (flows.rate_bps.tolist(), flows.stop_ns.tolist()) == ([2e9], [stop_ns])


def test_a_flow_file_starts_at_zero_and_ends_where_it_says(load):
    text = FLOWS + "1 3 3 100 1 2\nThe first line counts the flows.\n"
    scenario = load("traffic=[file: f.txt]", files={"f.txt": text})
    flows = scenario.experiment.workload
    rows = zip(flows.src, flows.dst, flows.size_bytes, flows.start_ns, strict=True)
    assert list(rows) == [(3, 2, 70, 0), (0, 1, 5000, 125)]
    assert scenario.notes == ("f.txt: declares 2 flows, so later rows are ignored: 1",)


def test_flows_after_the_duration_are_left_out_with_a_note(load):
    scenario = load("traffic=[file: f.txt]", "duration=125ns", files={"f.txt": FLOWS})
    assert len(scenario.experiment.workload) == 1
    assert scenario.notes[0].endswith("left out: 1")


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        (poisson(), "this never ends"),
        ("udp: {src: h1, dst: h2, rate: 1Gbps}", "this never ends"),
        ("udp: {src: h1, dst: h2, rate: 11Gbps, stop: 1ms}", "more than h1's 10 Gbps link"),
        ("udp: {src: h1, dst: h2, rate: 1Gbps, start: 2ms, stop: 1ms}", "must stop after"),
        ("flow: {src: h1, dst: h1, size: 1KB}", "both the source and the destination"),
        ("flow: {src: h1, dst: leaf1, size: 1KB}", "leaf1 is a switch"),
        ("flow: {src: h1, dst: h2, size: 0B}", "outside the limits"),
        ("incast: {senders: 4, size: 1KB}", "more than the 4 hosts"),
        (poisson("websearch", "stop: 1ms"), "did you mean 'web_search'?"),
        (poisson(more="stop: 3000s"), "flows are over the limit"),
    ],
)
def test_impossible_traffic_is_refused(refusal, item, cause):
    assert cause in refusal("duration=null", f"traffic=[{item}]")


@pytest.mark.parametrize(
    ("item", "text", "message"),
    [
        ("file: f.txt", "3" + FLOWS[1:], "f.txt:3: the file declares 3 flows but holds 2"),
        ("file: f.txt", FLOWS[:-5], "f.txt:3: expected 'src dst"),
        ("file: f.txt", FLOWS.replace("4 3", "9 3"), "f.txt:3: unknown host 'h9'"),
        ("file: f.txt", FLOWS.replace("70 2", "70 nan"), "f.txt:3: start_in_seconds should be"),
        ("file: f.txt", FLOWS.replace("\n4 3", "\n\n# a\n3 3"), "f.txt:5: host 3 is both the"),
        ("file: f.txt", FLOWS.replace("70 2", "70.5 2"), "f.txt:3: the size should be a whole"),
        ("file: f.txt", FLOWS.replace("5000", "0"), "f.txt:2: a flow has from 1 B"),
        ("file: f.txt", FLOWS.replace("100 70", "65536 70"), "f.txt:3: a port is at most"),
        ("file: f.txt", FLOWS.replace("70 2", "70 3601"), "f.txt:3: flows must start within"),
        ("file: f.txt", "99999999999\n", "f.txt:1: 99,999,999,999 flows are over"),
        (poisson("f.txt"), "size share\n", "f.txt:1: the file has no points"),
        (poisson("f.txt"), "0;0\n100;0,5\n200;1\n", "f.txt:2: expected 'size_in_bytes"),
        (poisson("f.txt"), "0 0\n100 60\n", "f.txt:2: the last cumulative share must be"),
        (poisson("f.txt"), "0 0\n100 60\n50 100\n", "f.txt:3: sizes and cumulative shares must"),
    ],
)
def test_a_broken_traffic_file_is_refused_at_its_line(refusal, item, text, message):
    assert refusal(f"traffic=[{item}]", files={"f.txt": text}).startswith(message)


@pytest.mark.parametrize("seed", range(5))
def test_in_a_permutation_each_host_sends_once_and_receives_once(load, seed):
    flows = load("traffic=[permutation: {size: 1KB}]", f"seed={seed}").experiment.workload
    assert sorted(flows.src) == sorted(flows.dst) == [0, 1, 2, 3]
    assert (flows.src != flows.dst).all()


def test_a_stride_sends_that_many_hosts_along(load):
    flows = load("traffic=[permutation: {size: 1KB, stride: 3}]").experiment.workload
    assert flows.dst.tolist() == [3, 0, 1, 2]


@pytest.mark.parametrize(
    "text", ["size,share\n500,0\n500,1\n", "500;0\n500;100\n", '"500","0"\r\n"500","1"\r\n']
)
def test_a_spreadsheets_cdf_is_read(load, text):
    flows = load(f"traffic=[{poisson('f.csv')}]", "duration=10us", files={"f.csv": text}).flows
    assert set(flows.size_bytes) == {500}
