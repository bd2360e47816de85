"""`p4fabric ipfix`: the `flow_counts` of a result or a daemon's store, to a file or a collector."""

import socket
import time
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np

from p4fabric.features.flow_radar import collector_address
from p4fabric.flows.flowset import make_flows
from p4fabric.flows.ipfix import Exporter
from p4fabric_lab.console import print_line
from p4fabric_lab.errors import BadInputError, RunError
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.folder import (
    RUNS,
    SUMMARY,
    check_file_destination,
    stored_summary,
    write_file,
)
from p4fabric_lab.results.parts import counted
from p4fabric_lab.results.stored import open_result

_NUMBER = " + ".join(f"split_part({{0}}, '.', {4 - n})::BIGINT * {256**n}" for n in range(4))
_FLOWS = f"""
    SELECT {_NUMBER.format("src_ip")} AS src_ip, {_NUMBER.format("dst_ip")} AS dst_ip,
           proto, src_port, dst_port, packets, start_ns, end_ns, switch
    FROM flow_counts WHERE exact ORDER BY switch, start_ns, 1, 2, 3, 4, 5"""
# UDP has no flow control, and a collector's socket holds about a hundred messages.
_PAUSE_S = 100e-6


def export_result(folder: Path, out: Path | None, collector: str | None) -> None:
    if (out is None) == (collector is None):
        raise BadInputError("give either --out FILE or --collector HOST:PORT")
    if out:
        check_file_destination(out, "--out")
    summary = stored_summary(folder)
    if summary and RUNS in summary:
        raise BadInputError(f"{folder}: this is a sweep; name one of the results in its {RUNS}/")
    database = open_result(folder)
    # A daemon's store has no summary, and its times are Unix times already.
    origin_ns = (folder / SUMMARY).stat().st_mtime_ns if summary else 0
    try:
        rows = database.row(
            "SELECT count(*) FILTER (exact) AS exact, count(*) AS n FROM flow_counts"
        )
        messages = list(_messages(database, origin_ns))
    except duckdb.Error as error:
        raise BadInputError(f"{folder}: flow_counts: {str(error).splitlines()[0]}") from None
    if not rows["exact"]:
        advice = "see the table `gaps`" if rows["n"] else "run with `features: {flow_radar: {}}`"
        raise BadInputError(f"{folder}: has no exact flow counts; {advice}")
    if out:
        write_file(out, b"".join(messages))
    if collector is not None:
        _send(messages, collector)
    left_out = rows["n"] - rows["exact"]
    note = f"; left out {counted(left_out, 'row')} not marked exact" if left_out else ""
    print_line(f"Exported {counted(rows['exact'], 'record')}{note}.", stderr=True)


def _messages(database: Database, origin_ns: int) -> Iterator[bytes]:
    table = database.connection.sql(_FLOWS).to_arrow_table()
    *flow_columns, start_ns, end_ns = (c.to_numpy() for c in table.drop_columns("switch").columns)
    flows = make_flows(*flow_columns)
    first = 0
    for domain, switch in enumerate(table["switch"].value_counts().to_pylist(), 1):
        own = np.s_[first : first + switch["counts"]]
        exporter = Exporter(domain, switch["values"], origin_ns)
        yield from exporter.messages(flows[own], start_ns[own], end_ns[own])
        first += switch["counts"]


def _send(messages: list[bytes], collector: str) -> None:
    try:
        family, address = collector_address(collector)
    except ValueError as error:
        raise BadInputError(f"--collector: {error}") from None
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as connection:
            connection.connect(address)
            for message in messages:
                connection.send(message)
                time.sleep(_PAUSE_S)
    except OSError as error:
        raise RunError(f"{collector}: {error.strerror}") from None
