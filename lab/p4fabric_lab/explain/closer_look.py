"""Runs a simulation again with a short INT period, as far as the end of one flow.

INT's default period suits a fabric that is watched all the time, and is longer than most flows.
Reports leave by the CPU port, so the period changes what is told and not what happens.
"""

from dataclasses import replace

import pyarrow as pa

from p4fabric.inband.plan import short_time_ns
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.results.database import Database, Row
from p4fabric_lab.targets import Progress, load_target

# The shortest worth having, in bits on the slowest link, and the least that a switch takes.
_PERIOD_BITS, _LEAST_PERIOD_NS = 16 * 1500 * 8, 10_000
# Each direction of a flow makes two in a period.
_MOST_REPORTS, _REPORTS_PER_PERIOD = 400_000, 4
_UNCHANGED = ("flows", "hosts", "links")
# A flow is known by its source's port, which is either port of an ACK.
_END = """
    SELECT CASE WHEN count(*) = count(fct_ns) THEN max(start_ns + fct_ns) + 1 END FROM flows
    WHERE (src_ip, dst_ip, src_port) = ($src_ip, $dst_ip, $src_port)
       OR (dst_ip, src_ip) = ($src_ip, $dst_ip) AND src_port IN ($src_port, $dst_port)"""


class NotRepeatableError(Exception):
    """The stored reports will have to do."""


def _fates(flows: pa.Table, end_ns: int | None) -> pa.Table:
    """Of the flows that finish before that time, if there is one."""
    sql = f"""
        SELECT flow_id, src_ip, dst_ip, start_ns, fct_ns, delivered_bytes FROM flows
        WHERE {f"start_ns + fct_ns < {end_ns}" if end_ns else "true"} ORDER BY flow_id"""
    return pa.table(Database({"flows": flows}).connection.sql(sql))


def look_closer(
    experiment: Experiment, run: Database, simulated_ns: int, flow: Row, progress: Progress
) -> Database:
    """In place of the tables of `run`. `flow` has the addresses and ports of one direction."""
    ends = {name: flow[name] for name in ("src_ip", "dst_ip", "src_port", "dst_port")}
    [(finish_ns,)] = run.connection.execute(_END, ends).fetchall()
    end_ns = finish_ns or simulated_ns
    slowest_bps = min(link.rate_bps for link in experiment.topology.links)
    active_ns = run.row(f"""
        SELECT coalesce(sum(least(fct_ns, {end_ns} - start_ns)), 0) AS n FROM flows
        WHERE start_ns < {end_ns}""")["n"]
    period_ns = max(
        _LEAST_PERIOD_NS,
        _PERIOD_BITS * 10**9 // slowest_bps,
        _REPORTS_PER_PERIOD * active_ns // _MOST_REPORTS,
    )
    if period_ns > short_time_ns(slowest_bps) // 2:
        raise NotRepeatableError("it has too many flows to report each more often")
    assert experiment.features.int
    telemetry = experiment.features.int.model_copy(update={"period": period_ns})
    features = experiment.features.model_copy(update={"int": telemetry})
    closer = replace(experiment, features=features, duration_ns=end_ns, ends_early=False)
    tables = load_target("sim").run(closer, progress).tables
    before = {name: pa.table(run.connection.table(name)) for name in _UNCHANGED}
    if _fates(tables["flows"], finish_ns) != _fates(before["flows"], finish_ns):
        raise NotRepeatableError("its flows do not take the same times again")
    return Database(tables | before)
