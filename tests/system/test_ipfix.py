"""IPFIX, as two other implementations read it: tshark, and nfdump's collector on loopback."""

import json
import shutil
import socket
import struct
import subprocess
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from p4fabric.flows.flowset import make_flows
from p4fabric.flows.ipfix import Exporter
from p4fabric_lab.commands.ipfix import export_result
from p4fabric_lab.errors import BadInputError, RunError
from p4fabric_lab.results.folder import Contents, write_result
from p4fabric_lab.results.stored import open_result
from p4fabric_lab.store.compaction import Retention
from p4fabric_lab.store.writer import Rows, Store
from support.command import P4FABRIC, output_of, started, write_scenario
from support.processes import status
from support.radar_runs import FLOW, leaf_spine, rows, simulate, udp
from support.servers import free_port
from support.waiting import eventually

COUNT = (*FLOW, "packets")
SCENARIO = {
    "duration": "15ms",
    "traffic": [
        udp("h1", "h3", "1Gbps"),
        *[{"flow": {"src": "h2", "dst": "h5", "size": "2KB"}}] * 60,
    ],
}


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"{tool} is not installed")


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ipfix")
    scenario = {"topology": leaf_spine(), "features": {"flow_radar": {}}, **SCENARIO}
    output_of(P4FABRIC, "run", write_scenario(folder, scenario), "--out", folder / "result")
    return folder / "result"


def unread_bytes(port):
    """At a UDP socket on loopback, or None while there is none."""
    sockets = map(str.split, Path("/proc/net/udp").read_text().splitlines())
    queues = (words[4] for words in sockets if words[1] == f"0100007F:{port:04X}")
    return next((int(each.partition(":")[2], 16) for each in queues), None)


def test_a_message_is_laid_out_as_rfc_7011_says():
    exporter = Exporter(7, "s1", origin_ns=2 * 10**9)
    flow = make_flows(0x0A000001, 0x0A000002, 6, 1234, 80, 9)
    name, flows = exporter.messages(flow, 0, 10**7)
    assert name == bytes.fromhex(
        "000a 002d 00000002 00000000 00000007"
        "0003 0012 0101 0002 0001 0095 0004 012c ffff"
        "0101 000b 00000007 02 7331"
    )
    assert flows == bytes.fromhex(
        "000a 0061 00000002 00000001 00000007"
        "0002 0028 0100 0008 0008 0004 000c 0004 0004 0001 0007 0002 000b 0002"
        "0002 0008 0098 0008 0099 0008"
        "0100 0029 0a000001 0a000002 06 04d2 0050"
        "0000000000000009 00000000000007d0 00000000000007da"
    )


def test_messages_fit_a_packet_and_number_the_records_before_them():
    messages = list(Exporter(1, "s", 0).messages(make_flows(np.arange(100), 2, 6, 3, 4, 5), 0, 1))
    assert max(map(len, messages)) <= 1400
    assert [struct.unpack_from("!I", message, 8)[0] for message in messages] == [0, 1, 37, 73]


@needs("tshark")
def test_tshark_reads_every_count_and_its_switch_from_a_file(result, tmp_path):
    export_result(result, tmp_path / "flows.ipfix", None)
    fields = "od_id observation_domain_name srcaddr dstaddr protocol srcport dstport packets"
    options = [f"-ecflow.{field}" for field in fields.split()]
    names, read = {}, Counter()
    lines = output_of(
        "tshark", "-r", tmp_path / "flows.ipfix", "-Tfields", *options, "-e_ws.expert"
    )
    for line in lines.splitlines():
        domain, name, *columns, complaint = line.split("\t")
        assert not complaint
        if name:
            names[domain.partition(",")[0]] = name
        else:
            read.update(
                (names[domain], *row) for row in zip(*(c.split(",") for c in columns), strict=True)
            )
    stored = open_result(result).rows(f"SELECT switch, {', '.join(COUNT)} FROM flow_counts")
    assert len(stored) > 300
    assert read == Counter(tuple(map(str, row.values())) for row in stored)


@needs("nfcapd")
@pytest.mark.parametrize("while_running", [True, False])
def test_nfdump_collects_every_count(result, tmp_path, while_running):
    port = free_port(socket.SOCK_DGRAM)
    command = ["nfcapd", "-b", "127.0.0.1", "-p", str(port), "-w", tmp_path]
    with started(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as collector:
        eventually(lambda: any(tmp_path.iterdir()) and unread_bytes(port) == 0)
        if while_running:
            simulate(features={"flow_radar": {"ipfix": f"127.0.0.1:{port}"}}, **SCENARIO)
        else:
            export_result(result, None, f"127.0.0.1:{port}")
        # It is asleep again only once it has dealt with the last that it read.
        eventually(lambda: unread_bytes(port) == 0 and status(collector.pid, "State")[0] == "S")
        collector.terminate()
        log = collector.communicate()[0]
    assert "Sequence Errors: 0, Bad Packets: 0" in log
    columns = ("src4_addr", "dst4_addr", "proto", "src_port", "dst_port", "in_packets")
    records = json.loads(output_of("nfdump", "-R", tmp_path, "-o", "json"))
    stored = open_result(result).connection.table("flow_counts").to_arrow_table()
    assert Counter(tuple(r[c] for c in columns) for r in records) == rows(stored, *COUNT)


def test_a_collector_that_is_not_there_is_an_error(result):
    with pytest.raises(RunError, match="refused"):
        export_result(result, None, f"127.0.0.1:{free_port(socket.SOCK_DGRAM)}")


@pytest.mark.parametrize("address", ["", ":4739", "127.0.0.1:0", "127.0.0.1:70000", "udp://[::1]"])
def test_a_bad_address_is_refused_before_the_run(address):
    with pytest.raises(BadInputError, match=r"flow_radar\.ipfix"):
        simulate(features={"flow_radar": {"ipfix": address}}, **SCENARIO)


def test_a_daemons_store_is_exported_at_its_own_times(result, tmp_path):
    counts = pa.table(
        open_result(result).connection.sql("""
        SELECT * REPLACE (start_ns + 1800000000000000000 AS start_ns,
                          end_ns + 1800000000000000000 AS end_ns) FROM flow_counts""")
    )
    with closing(Store(tmp_path / "store", Retention(10**15, 10**10))) as store:
        store.commit({"flow_counts": counts.schema}, [Rows("flow_counts", counts)], 18 * 10**17)
    export_result(tmp_path / "store", tmp_path / "flows.ipfix", None)
    # RFC 7011: the version, the length, and then the time of export in seconds.
    assert struct.unpack_from("!H2xI", (tmp_path / "flows.ipfix").read_bytes()) == (10, 18 * 10**8)


def test_the_runs_of_a_sweep_are_not_mixed_into_one_export(tmp_path):
    write_result(tmp_path, Contents({}, {"runs": []}, b""))
    with pytest.raises(BadInputError, match="this is a sweep"):
        export_result(tmp_path, tmp_path / "flows.ipfix", None)
