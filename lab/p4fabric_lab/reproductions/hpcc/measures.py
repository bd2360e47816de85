"""What the figures measure, from a run's tables."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from p4fabric_lab.report.charts import line_chart, titled
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Chart

Series = NDArray[np.float64]
# How near to a number of the paper's ours must be.
TOLERANCE = {"HPCC": 0.1, "DCQCN": 0.2}


def goodput_gbps(run: Database, interval_ns: int, span_ns: int) -> Series:
    """A row for each flow and a column for each interval, which is a multiple of the samples'."""
    rates = np.zeros((run.row("SELECT count(*) AS n FROM flows")["n"], span_ns // interval_ns))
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


def flow_percentile(run: Database, value: str, percentile: int, where: str) -> float:
    """A flow that did not finish counts as the slowest."""
    sql = f"""SELECT quantile_disc(coalesce({value}, 'inf'::DOUBLE), {percentile / 100}) AS value
              FROM flows WHERE {where}"""
    return float(run.row(sql)["value"])


def slowdown(run: Database, percentile: int, where: str) -> float:
    return flow_percentile(run, "fct_ns / ideal_fct_ns", percentile, where)


def latency_us(run: Database, percentile: int) -> float:
    """A flow of one packet takes one round trip."""
    return flow_percentile(run, "fct_ns / 1000", percentile, "size_bytes <= 1000")


def over_time(series: Mapping[str, Series], interval_ns: int, quantity: str, caption: str) -> Chart:
    rows = [
        {"name": name, "x": step * interval_ns / 1e6, "y": round(value, 3)}
        for name, values in series.items()
        for step, value in enumerate(values.tolist())
    ]
    return Chart(line_chart(rows, titled("time (ms)"), titled(quantity)), caption)
