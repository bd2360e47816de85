"""Scores the lost packets that the controller named against the ground truth."""

from dataclasses import dataclass

from p4fabric_lab.results.database import Database

PACKET_KEY = "upstream, downstream, src_ip, dst_ip, proto, src_port, dst_port, ip_id"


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
            WITH packets AS (
                SELECT count(*) FILTER (side = 'found') AS found,
                       count(*) FILTER (side = 'covered') AS covered,
                       count(*) FILTER (side = 'uncovered') AS uncovered
                FROM (SELECT {PACKET_KEY}, 'found' AS side FROM losses UNION ALL
                      SELECT {PACKET_KEY}, if(covered, 'covered', 'uncovered') FROM true_losses)
                GROUP BY {PACKET_KEY})
            SELECT coalesce(sum(covered + uncovered), 0) AS true_losses,
                   coalesce(sum(uncovered), 0) AS uncovered,
                   coalesce(sum(least(found, covered)), 0) AS matched,
                   coalesce(sum(greatest(covered - found, 0)), 0) AS missed,
                   coalesce(sum(greatest(found - covered, 0)), 0) AS spurious
            FROM packets""")
    )
