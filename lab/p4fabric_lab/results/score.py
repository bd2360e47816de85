"""Scores the lost packets that the controller named against the ground truth."""

from dataclasses import dataclass

from p4fabric_lab.results.database import Database, Row

_IDENTITY = "src_ip, dst_ip, proto, src_port, dst_port, ip_id"
PACKET_KEY = f"upstream, downstream, {_IDENTITY}"

# Nothing can tell one link of a black box from another, so there a packet's link does not count.
_SIDES = f"""
    SELECT if(coverage = 'black_box', '', upstream || '->' || downstream) AS link,
           {_IDENTITY}, cause, side
    FROM (SELECT {PACKET_KEY}, cause, 'found' AS side FROM losses UNION ALL
          SELECT {PACKET_KEY}, cause, if(covered, 'covered', 'uncovered') FROM true_losses)
    LEFT JOIN (SELECT DISTINCT upstream, downstream, coverage FROM loss_coverage)
    USING (upstream, downstream)"""
_TALLIES = """
    count(*) FILTER (side = 'found') AS found, count(*) FILTER (side = 'covered') AS covered,
    count(*) FILTER (side = 'uncovered') AS uncovered"""


@dataclass(frozen=True)
class Score:
    """`losses` against `true_losses`, as multisets. `uncovered` were lost where no meter is."""

    true_losses: int
    uncovered: int
    matched: int
    missed: int
    spurious: int


def score_losses(database: Database) -> Score:
    return Score(
        **database.row(f"""
            SELECT coalesce(sum(covered + uncovered), 0) AS true_losses,
                   coalesce(sum(uncovered), 0) AS uncovered,
                   coalesce(sum(least(found, covered)), 0) AS matched,
                   coalesce(sum(greatest(covered - found, 0)), 0) AS missed,
                   coalesce(sum(greatest(found - covered, 0)), 0) AS spurious
            FROM (SELECT {_TALLIES} FROM ({_SIDES}) GROUP BY link, {_IDENTITY})""")
    )


def score_causes(database: Database) -> list[Row]:
    """For each `cause`: how many were `given` it, how many `truly` had it, and how many `both`."""
    return database.rows(f"""
        SELECT cause, sum(found) AS given, sum(covered) AS truly,
               sum(least(found, covered)) AS "both"
        FROM (SELECT cause, {_TALLIES} FROM ({_SIDES}) GROUP BY cause, link, {_IDENTITY})
        GROUP BY cause ORDER BY cause""")
