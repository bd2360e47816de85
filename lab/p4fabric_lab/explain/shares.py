"""A flow's mean delay in switches, by hop and by the flows that it waited behind.

INT reports only some packets. Each direction of a connection numbers its packets in the IP id, so
two reports tell how many went between them.
"""

import numpy as np
import pyarrow as pa

from p4fabric.inband.blame import Services, Waits, split_waits
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.flow_choice import KEY

_ETHERNET_BYTES = 14
_REPORTED = f"time_ns, {KEY}, ip_id"
_SENDING_NS = f"(ip_bytes + {_ETHERNET_BYTES}) * 8e9 / rate_bps"
# A row has the time at which its packet came to the last switch, so earlier hops count back.
_SAMPLES = f"""
    CREATE TABLE int_samples AS
    WITH wires AS (
        SELECT node AS switch, peer AS downstream, max(rate_bps) AS rate_bps,
               min(delay_ns) AS delay_ns
        FROM links GROUP BY ALL),
    hops AS (
        SELECT *, {_SENDING_NS} AS sending_ns,
               if(downstream IN (SELECT name FROM hosts), 0,
                  len(string_split(path, '->')) - list_position(string_split(path, '->'), switch))
                   AS hops_left
        FROM int_hops JOIN wires USING (switch, downstream) LEFT JOIN int_paths USING ({_REPORTED})
        WHERE latency_ns NOT NULL),
    tracked AS (
        SELECT {KEY}, ip_id, switch, downstream, hops_left, sending_ns, latency_ns,
               time_ns + latency_ns - sum(if(hops_left = 0, 0, latency_ns + sending_ns + delay_ns))
                   OVER (PARTITION BY {_REPORTED} ORDER BY hops_left) AS left_ns
        FROM hops WHERE hops_left NOT NULL),
    tiers AS (SELECT {KEY}, switch, min(hops_left) AS hops_left FROM tracked GROUP BY ALL),
    seen AS (
        FROM tracked UNION ALL
        SELECT {KEY}, ip_id, switch, downstream, hops_left, {_SENDING_NS}, latency_ns, time_ns
        FROM int_queues JOIN wires USING (switch, downstream)
        LEFT JOIN tiers USING ({KEY}, switch)),
    stretches AS (
        SELECT *, dense_rank() OVER (ORDER BY {KEY}) - 1 AS owner,
               greatest(0, coalesce((ip_id - lag(ip_id) OVER tier + 98304) % 65536 - 32768, 1))
                   AS packets,
               coalesce(lag(left_ns + sending_ns) OVER tier, left_ns) AS since_ns,
               greatest(sending_ns, lag(sending_ns) OVER tier) AS usual_ns
        FROM seen
        WINDOW tier AS (PARTITION BY {KEY}, hops_left, if(hops_left IS NULL, switch, '')
                        ORDER BY left_ns))
    SELECT *, (packets + coalesce(lead(packets) OVER tier, 1)) / 2 AS weight
    FROM stretches WINDOW tier AS (PARTITION BY owner, hops_left ORDER BY left_ns)"""
_WAITS = """
    SELECT switch, downstream, max(hops_left) AS hops_left, list(left_ns - latency_ns) AS start_ns,
           list(left_ns) AS end_ns, list(share) AS weight
    FROM (SELECT *, weight / sum(weight) OVER (PARTITION BY hops_left) AS share FROM int_samples
          WHERE owner = ? AND hops_left NOT NULL)
    GROUP BY switch, downstream ORDER BY hops_left DESC, switch, downstream"""
_SERVICES = """
    SELECT owner, since_ns, left_ns + sending_ns AS end_ns, packets * usual_ns AS busy_ns
    FROM int_samples WHERE switch = ? AND downstream = ?"""
_SHARES = pa.schema(
    {
        "hop": pa.int64(),
        "switch": pa.string(),
        "downstream": pa.string(),
        "owner": pa.int64(),
        "delay_ns": pa.int64(),
    }
)


def gather_samples(database: Database) -> None:
    """Makes the table `int_samples`, in which `owner` numbers the flows."""
    database.connection.execute(_SAMPLES)


def delay_shares(database: Database, victim: int) -> pa.Table:
    """For the flow with that `owner`. A row with no flow is for what no report accounts for."""
    connection, rows = database.connection, []
    owners = database.row("SELECT max(owner) + 1 AS n FROM int_samples")["n"]
    ports = connection.execute(_WAITS, [victim]).fetchall()
    for switch, downstream, hops_left, *waits in ports:
        services = connection.execute(_SERVICES, [switch, downstream]).fetchnumpy()
        shares_ns = split_waits(
            Waits(*(np.array(column, float) for column in waits)),
            Services(*map(np.asarray, services.values())),
            owners,
        )
        # Rounding their running sum keeps the whole.
        whole_ns = np.diff(np.rint(shares_ns.cumsum()), prepend=0).astype(int)
        place = {"hop": ports[0][2] - hops_left + 1, "switch": switch, "downstream": downstream}
        rows += [
            place | {"owner": owner if owner < owners else None, "delay_ns": whole_ns[owner]}
            for owner in np.flatnonzero(whole_ns).tolist() or [owners]
        ]
    connection.register("shares", pa.Table.from_pylist(rows, _SHARES))
    return pa.table(
        connection.sql(f"""
            SELECT hop, switch, downstream, {KEY}, coalesce(owner = {victim}, false) AS is_own,
                   delay_ns
            FROM shares LEFT JOIN (SELECT DISTINCT owner, {KEY} FROM int_samples) USING (owner)
            ORDER BY hop, switch, downstream, delay_ns DESC, owner""")
    )
