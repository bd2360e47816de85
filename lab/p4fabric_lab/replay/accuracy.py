"""How far replayed queues are from the simulator's own, by DETER's two measures (6.5.4)."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric_lab.results.database import Database

MTU_BYTES = 1500
_SAMPLES = 20_000

_PACKET = "src_ip, dst_ip, proto, src_port, dst_port, ip_id"
_DROP_ERROR = f"""
    SELECT avg(((run.upstream, run.downstream) IS DISTINCT FROM (again.upstream, again.downstream))
               ::INT) AS error
    FROM (FROM run_losses WHERE cause = 'congestion') run
    FULL JOIN (FROM replay_losses WHERE cause = 'congestion') again USING ({_PACKET})"""
_PASSAGES = """(
    SELECT hash(node::TEXT || '>' || peer::TEXT) AS port, 2 * flow_id + is_ack::INT AS owner,
           ip_id, bytes, time_ns, left_ns FROM {})"""
# IP ids wrap, so a packet goes with the nearest in time of those that are like it.
_PAIRS = """
    SELECT port, run.time_ns, arg_min(again.time_ns, abs(run.time_ns - again.time_ns))
    FROM (FROM {run} WHERE hash(port, owner, ip_id) % {stride} = 0) run
    JOIN {again} again USING (port, owner, ip_id) GROUP BY port, owner, ip_id, run.time_ns"""


def drop_error(run: pa.Table, replay: pa.Table) -> float | None:
    """Of the packets that a full queue dropped in either, the share that the other's did not."""
    error: float | None = Database({"run_losses": run, "replay_losses": replay}).row(_DROP_ERROR)[
        "error"
    ]
    return error


class _Queues:
    def __init__(self, database: Database, passages: str) -> None:
        waits = f"FROM {passages} WHERE left_ns > time_ns"
        self._rows = database.connection.sql(f"{waits} ORDER BY port, time_ns").fetchnumpy()
        ports = f"SELECT port, count(*), max(left_ns - time_ns) {waits} GROUP BY port ORDER BY port"
        self._ports: dict[int, tuple[int, int, int]] = {}
        first = 0
        for port, count, longest_ns in database.connection.sql(ports).fetchall():
            self._ports[port], first = (first, first + count, longest_ns), first + count

    def at(self, port: int, time_ns: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The owners and the sizes of the packets that one found there as it came."""
        rows, (first, end, longest_ns) = self._rows, self._ports.get(port, (0, 0, 0))
        recent = slice(
            *first + rows["time_ns"][first:end].searchsorted([time_ns - longest_ns, time_ns])
        )
        waits = rows["left_ns"][recent] > time_ns
        return rows["owner"][recent][waits], rows["bytes"][recent][waits]


def queue_differences(run: pa.Table, replay: pa.Table) -> tuple[NDArray[np.float64], ...]:
    """For a sample of `passages`: the queue that each found in the run, and how far each flow's
    bytes in it were from the replay's, in sum. Both are in MTUs.
    """
    database = Database({"run_passages": run, "replay_passages": replay})
    one, other = map(_PASSAGES.format, ("run_passages", "replay_passages"))
    before, after = _Queues(database, one), _Queues(database, other)
    pairs = _PAIRS.format(run=one, again=other, stride=run.num_rows // _SAMPLES + 1)
    depths, differences = [], []
    for port, run_ns, replay_ns in database.connection.sql(pairs).fetchall():
        owners, sizes = before.at(port, run_ns)
        others, other_sizes = after.at(port, replay_ns)
        depths.append(sizes.sum())
        if len(owners) and len(others):
            flows = np.unique(np.concatenate([owners, others]), return_inverse=True)[1]
            differences.append(abs(np.bincount(flows, np.concatenate([sizes, -other_sizes]))).sum())
        else:
            differences.append(depths[-1] + other_sizes.sum())
    return np.array(depths) / MTU_BYTES, np.array(differences) / MTU_BYTES
