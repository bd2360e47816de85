"""How far replayed queues are from the simulator's own, by DETER's two measures (6.5.4)."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric_lab.results.database import Database

MTU_BYTES = 1500
_SAMPLES = 50_000

_PACKET = "src_ip, dst_ip, proto, src_port, dst_port, ip_id"
_DROP_ERROR = f"""
    SELECT avg(((run.upstream, run.downstream) IS DISTINCT FROM (again.upstream, again.downstream))
               ::INT) AS error
    FROM (FROM run_losses WHERE cause = 'congestion') run
    FULL JOIN (FROM replay_losses WHERE cause = 'congestion') again USING ({_PACKET})"""
# A port's packets in the order in which they came, and how many of them had left when each did.
_ORDERED = """
    SELECT *, 2 * flow_id + is_ack::INT AS owner,
           row_number() OVER (ORDER BY node, peer, time_ns, left_ns) - 1 AS place
    FROM (SELECT * REPLACE (node::TEXT AS node, peer::TEXT AS peer) FROM {})"""
_PAIRS = f"""
    SELECT * FROM (
        SELECT run.place AS run, again.place AS again
        FROM run JOIN again USING (node, peer, owner, ip_id)
        QUALIFY row_number() OVER (PARTITION BY run.place ORDER BY abs(run.time_ns - again.time_ns))
                = 1)
    ORDER BY hash(run) LIMIT {_SAMPLES}"""


def drop_error(run: pa.Table, replay: pa.Table) -> float | None:
    """Of the packets that a full queue dropped in either, the share that the other's did not."""
    error: float | None = Database({"run_losses": run, "replay_losses": replay}).row(_DROP_ERROR)[
        "error"
    ]
    return error


class _Queues:
    def __init__(self, database: Database, name: str, passages: str) -> None:
        database.connection.execute(f"CREATE TABLE {name} AS {_ORDERED.format(passages)}")
        self._rows: Mapping[str, NDArray[np.int64]] = database.connection.sql(f"""
            SELECT owner, bytes, time_ns, left_ns,
                   min(place) OVER (PARTITION BY node, peer) AS first,
                   max(left_ns) OVER (PARTITION BY node, peer ORDER BY place) AS all_left_ns
            FROM {name} ORDER BY place""").fetchnumpy()

    def seen_by(self, place: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The owners and the sizes of the packets that this one found in its queue."""
        rows = self._rows
        first, time_ns = rows["first"][place], rows["time_ns"][place]
        first += rows["all_left_ns"][first:place].searchsorted(time_ns, "right")
        waits = rows["left_ns"][first:place] > time_ns
        return rows["owner"][first:place][waits], rows["bytes"][first:place][waits]


def queue_differences(run: pa.Table, replay: pa.Table) -> tuple[NDArray[np.float64], ...]:
    """For a sample of `passages`: the queue that each found in the run, and how far each flow's
    bytes in it were from the replay's, in sum. Both are in MTUs.
    """
    database = Database({"run_passages": run, "replay_passages": replay})
    before = _Queues(database, "run", "run_passages")
    after = _Queues(database, "again", "replay_passages")
    depths, differences = [], []
    for run_place, replay_place in database.connection.sql(_PAIRS).fetchall():
        (owners, sizes), (others, other_sizes) = (
            before.seen_by(run_place),
            after.seen_by(replay_place),
        )
        depths.append(sizes.sum())
        if len(owners) and len(others):
            flows = np.unique(np.concatenate([owners, others]), return_inverse=True)[1]
            differences.append(abs(np.bincount(flows, np.concatenate([sizes, -other_sizes]))).sum())
        else:
            differences.append(depths[-1] + other_sizes.sum())
    return np.array(depths) / MTU_BYTES, np.array(differences) / MTU_BYTES
