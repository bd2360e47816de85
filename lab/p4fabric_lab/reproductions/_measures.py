"""What the papers measure, from a run's tables. What did not finish takes for ever."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from p4fabric_lab.results.database import Database

Series = NDArray[np.float64]
FOR_EVER = "'inf'::DOUBLE"
SLOWDOWN = "fct_ns / ideal_fct_ns"


def number(run: Database, sql: str) -> float:
    """Of a query with one row and one column. NULL is NaN, of which no claim holds."""
    [value] = run.row(sql).values()
    return np.nan if value is None else float(value)


def count(run: Database, table: str, where: str = "true") -> int:
    return int(number(run, f"SELECT count(*) FROM {table} WHERE {where}"))


def mean(run: Database, value: str, where: str = "true", table: str = "flows") -> float:
    return number(run, f"SELECT avg(coalesce({value}, {FOR_EVER})) FROM {table} WHERE {where}")


def percentile(run: Database, value: str, rank: float, where: str, table: str = "flows") -> float:
    quantile = f"quantile_disc(coalesce({value}, {FOR_EVER}), {rank / 100:g})"
    return number(run, f"SELECT {quantile} FROM {table} WHERE {where}")


def slowdown(run: Database, rank: float, where: str) -> float:
    return percentile(run, SLOWDOWN, rank, where)


def latency_us(run: Database, rank: float) -> float:
    """A flow of one packet takes one round trip."""
    return percentile(run, "fct_ns / 1000", rank, "size_bytes <= 1000")


def pooled(runs: Sequence[Database], value: str, where: str) -> Series:
    """Of each flow of all the runs. One that did not finish has NaN."""
    sql = f"SELECT coalesce({value}, 'nan'::DOUBLE) AS value FROM flows WHERE {where}"
    return np.concatenate([run.connection.sql(sql).fetchnumpy()["value"] for run in runs])


def goodput_gbps(run: Database, interval_ns: int, span_ns: int) -> Series:
    """A row for each flow and a column for each interval, which is a multiple of the samples'."""
    rates = np.zeros((count(run, "flows"), span_ns // interval_ns))
    for row in run.rows(f"""
            SELECT flow_id, time_ns // {interval_ns} AS step, sum(bytes) AS bytes FROM throughput
            WHERE time_ns < {span_ns} GROUP BY ALL"""):
        rates[row["flow_id"], row["step"]] = row["bytes"] * 8 / interval_ns
    return rates


def queue_kb(run: Database, host: str) -> Series:
    """Each sample of the queue that leads to `host`."""
    rows = run.rows(f"SELECT bytes FROM queues WHERE peer = '{host}' ORDER BY time_ns")
    return np.array([row["bytes"] / 1000 for row in rows])


def samples_until_drained(queue: Series) -> int | None:
    """From the start until the queue is first under a tenth of its peak again."""
    peak = int(queue.argmax())
    [low] = (queue[peak:] < queue[peak] / 10).nonzero()
    return peak + int(low[0]) if len(low) else None


def jain_index(rates: Series) -> float:
    """The mean over intervals, which are the columns."""
    return float(np.mean(rates.sum(axis=0) ** 2 / (len(rates) * (rates**2).sum(axis=0))))


def percent_less(value: float, baseline: float) -> float:
    return 100 * (1 - value / baseline)
