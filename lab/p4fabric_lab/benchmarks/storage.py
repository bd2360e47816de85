"""A day in a daemon's store: committing, merging, and then querying it."""

import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from p4fabric_lab.benchmarks import Benchmark, Request

_S = 10**9
_DAY_S = 86_400
_ROWS_PER_S = 200
# The day passes in long steps, and its last minute in those of a daemon.
_STEP_S, _LAST_STEP_S, _LAST_S = 250, 0.4, 60
_QUERIES = {
    "whole_day_by_switch": "SELECT switch, sum(packets) FROM flow_counts GROUP BY ALL",
    "one_flow_all_day": "SELECT sum(packets) FROM flow_counts WHERE src_port = 1024",
    "last_minute": "SELECT sum(packets) FROM flow_counts WHERE end_ns > {since_ns}",
}


def _timed(job: Callable[..., object], *arguments: object) -> float:
    began_s = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - began_s


def measure(request: Request) -> Iterator[Benchmark]:
    import numpy as np
    import pyarrow as pa

    from p4fabric.tables import SCHEMAS
    from p4fabric_lab.results.stored import open_result
    from p4fabric_lab.store.compaction import Retention
    from p4fabric_lab.store.writer import Rows, Store

    random, schemas = np.random.default_rng(1), {"flow_counts": SCHEMAS["flow_counts"]}
    switches = pa.array([f"s{number}" for number in range(20)])
    addresses = pa.array([f"10.0.{number}.1" for number in range(16)])

    def rows_of(start_ns: int, end_ns: int) -> Rows:
        count = (end_ns - start_ns) * _ROWS_PER_S // _S
        epochs = np.linspace(start_ns, end_ns, count, dtype=np.int64) // _S
        columns = [
            epochs,
            *(pool.take(random.integers(len(pool), size=count)) for pool in pools),
            np.full(count, 6),
            *(random.integers(1024, 2**16, count), np.full(count, 443)),
            *(random.geometric(0.01, count), np.full(count, True), epochs * _S, (epochs + 1) * _S),
        ]
        return Rows("flow_counts", pa.table(columns, schema=schemas["flow_counts"]))

    pools = switches, addresses, addresses
    origin_ns = time.time_ns() - _DAY_S * _S
    steps_s = [*range(0, _DAY_S - _LAST_S, _STEP_S), *np.arange(-_LAST_S, 0, _LAST_STEP_S) + _DAY_S]
    with TemporaryDirectory() as name:
        store, commits_s = Store(Path(name), Retention(7 * _DAY_S * _S, 10**10)), []
        began_s = time.process_time()
        for start_ns, end_ns in pairwise(origin_ns + round(step * _S) for step in steps_s):
            commits_s.append(_timed(store.commit, schemas, [rows_of(start_ns, end_ns)], end_ns))
            while store.compact(end_ns):
                pass
        measures = {
            "writing_cpu_s": round(time.process_time() - began_s, 1),
            "commit_ms": round(1000 * median(commits_s[-100:]), 1),
            "rows": sum(part.rows for part in store.manifest.parts),
            "files": len(store.manifest.parts),
            "size_bytes": store.manifest.size_bytes,
        }
        for key, sql in _QUERIES.items():
            query = sql.format(since_ns=end_ns - _LAST_S * _S)
            taken_s = _timed(lambda query: open_result(store.folder).rows(query), query)
            measures[f"{key}_ms"] = round(1000 * taken_s)
        store.close()
    yield Benchmark("storage", f"a day of flow_counts, at {_ROWS_PER_S} rows a second", measures)
