"""The report and the dashboard, in a real browser."""

from dataclasses import replace

import pytest
from selenium.webdriver import ActionChains, Keys

from p4fabric.apps.link_load import LinkLoad
from p4fabric.apps.loss_radar.tables import TABLES
from p4fabric_lab.cli import app
from p4fabric_lab.results.stored import open_result
from support.browser import chromium, needs_browser, text_of
from support.monitoring import serving
from support.waiting import eventually

MARKUP = "<img src=x onerror=alert(1)> & '</script>"
SCENARIO = """
topology: {leaf_spine: {leaves: 2, spines: 1, hosts_per_leaf: 1, rate: 10Gbps, delay: 1us}}
duration: 2ms
features: {loss_radar: {}, flow_radar: {}, link_load: {period: 500us}}
traffic: [{udp: {src: h1, dst: h2, rate: 4Gbps}}]
faults: [{random_drop: {link: [spine1, leaf2], rate: 5%}}]
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (scenario := folder / "<b>'&.yaml").write_text(SCENARIO)
    app(["run", str(scenario), "--out", str(folder / "out")], standalone_mode=False)
    return folder / "out"


def test_link_load_measures_the_rate_that_was_sent(result):
    rates = open_result(result).rows("""
        SELECT bytes * 8 / (until_ns - time_ns) AS gbps FROM link_load
        WHERE node = 'leaf1' AND peer = 'spine1' AND until_ns < 2e6""")
    assert [row["gbps"] for row in rates] == pytest.approx([4] * 3, rel=0.03)


@needs_browser
def test_the_report_draws_every_chart_with_no_network(browser, result):
    browser.get((result / "report.html").as_uri())
    charts = browser.find_elements("css selector", ".chart")
    assert len(charts) >= 5
    assert all(chart.find_elements("css selector", ".main-svg .trace") for chart in charts)
    assert text_of(browser, "h1").startswith("<b>'&")
    assert "lost 10+" in text_of(browser, "#load-and-loss .legendtext")
    assert "30-60%" in text_of(browser, "#load-and-loss .legendtext")
    assert "h1 > leaf1 > spine1 > leaf2 > h2" in text_of(browser, "#paths td")
    assert browser.get_log("browser") == []


@needs_browser
def test_the_dashboard_follows_the_store_and_says_when_the_daemon_is_gone(browser, tmp_path):
    with serving(tmp_path, [TABLES, LinkLoad.tables]) as daemon:
        browser.get(daemon.url)
        eventually(lambda: "20 of 20switches ready" in text_of(browser, ".tile"))
        area = browser.find_element("css selector", "#load-and-loss .nsewdrag")
        ActionChains(browser, duration=0).drag_and_drop_by_offset(area, 150, 100).perform()
        zoom = "return document.querySelector('#load-and-loss .chart').layout.xaxis.range"
        zoomed = eventually(lambda: (span := browser.execute_script(zoom)) != [0, 1] and span)

        daemon.state = replace(daemon.state, down_links=[("agg2", "core3")])
        # 70% of 100 Gb/s for a second.
        daemon.add(
            "link_load", time_ns=0, until_ns=10**9, node="agg1", peer="core1", bytes=875 * 10**7
        )
        daemon.add("findings", kind=MARKUP, place="agg1", detail=MARKUP)
        daemon.add("losses", upstream="agg1", downstream="core1", cause=MARKUP)
        ips = {host.name: str(host.ip) for host in daemon.topology.hosts}
        for dst, switches in (("h2", ["edge1"]), ("h3", ["edge2", "edge1", "agg2"])):
            for switch in switches:
                flow = {"src_ip": ips["h1"], "dst_ip": ips[dst], "src_port": 7, "dst_port": 9}
                daemon.add(
                    "flow_counts", epoch=0, end_ns=0, proto=6, switch=switch, packets=1, **flow
                )
        browser.find_element("name", "dst").send_keys("h3", Keys.TAB)

        path = "h1:7 to h3:9 h1 > edge1 > agg2 > edge2 > h3"
        eventually(lambda: text_of(browser, "#paths td") == path)
        assert "70%load on agg1->core1" in text_of(browser, ".tile")
        assert text_of(browser, "#load-and-loss .legendtext") == "lost 1+ 60-85% down"
        assert browser.execute_script(zoom) == zoomed
        assert MARKUP in text_of(browser, "#findings td")
        assert text_of(browser, "#findings .legendtext") == MARKUP
        assert not browser.find_elements("css selector", "main img")
        assert browser.get_log("browser") == []
    eventually(lambda: text_of(browser, "#pulse").startswith("no answer since"))
