"""Scores SIMON's estimates against the means of the queues' true depths."""

from p4fabric_lab.results.database import Database, Row

BUSY_BYTES = 15_000  # ten full packets, on average over an interval

# Each estimate, with its `true_bytes`.
COMPARED = """(
    WITH span AS (SELECT min(until_ns - time_ns) AS ns FROM queue_estimates),
    truth AS (
        SELECT time_ns // ns * ns AS time_ns, node, peer, avg(bytes) AS true_bytes
        FROM queues, span GROUP BY 1, 2, 3)
    FROM queue_estimates JOIN truth USING (time_ns, node, peer))"""


def queue_errors(database: Database, where: str = "true") -> Row:
    """Root mean squares in bytes, for all queues and for the busy, of SIMON and of all zeros."""
    error, is_busy = "(bytes - true_bytes) ** 2", f"FILTER (true_bytes >= {BUSY_BYTES})"
    return database.row(f"""
        SELECT count(*) AS estimates, sqrt(avg({error})) AS error_bytes,
               sqrt(avg(true_bytes ** 2)) AS zeros_error_bytes,
               count(*) {is_busy} AS busy_estimates,
               sqrt(avg({error}) {is_busy}) AS busy_error_bytes,
               sqrt(avg(true_bytes ** 2) {is_busy}) AS busy_zeros_error_bytes
        FROM {COMPARED} WHERE bytes IS NOT NULL AND ({where})""")
