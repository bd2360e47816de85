"""`p4fabric explain`: where a flow's packets waited, and behind whom."""

from pathlib import Path

from p4fabric_lab.errors import BadInputError
from p4fabric_lab.explain.report import explain_flow
from p4fabric_lab.explain.shares import gather_samples
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.diagnosis import Diagnosis
from p4fabric_lab.results.flow_choice import KEY, flow_condition
from p4fabric_lab.results.folder import DEFAULT_PARENT, SUMMARY
from p4fabric_lab.results.stored import open_result

_NEEDED = {"int_hops", "int_paths", "int_queues", "hosts"}


def latest_result() -> Path:
    runs = [path.parent for path in DEFAULT_PARENT.glob("*/int_hops.parquet")]
    runs = [folder for folder in runs if (folder / SUMMARY).is_file()]
    if not runs:
        raise BadInputError(f"there is no result with INT under {DEFAULT_PARENT}/; give DIR")
    return max(runs, key=lambda folder: (folder / SUMMARY).stat().st_mtime_ns)


def _check(folder: Path, database: Database) -> None:
    if not _NEEDED.issubset(database.names):
        raise BadInputError(f"{folder}: it has no INT; run with `features: {{int: {{}}}}`")
    columns = database.connection.table("int_hops").columns
    if "run" in columns:
        raise BadInputError(f"{folder}: this is a sweep; name one of the folders in its runs/")
    if "links" not in database.names or "ip_bytes" not in columns:
        raise BadInputError(f"{folder}: it has no table `links`, or no `ip_bytes`; run it again")


def explain(folder: Path, flow: str | None) -> Diagnosis:
    """Of the flows that fit, it takes the slowest against its ideal, or the longest delayed."""
    database = open_result(folder)
    _check(folder, database)
    condition = flow_condition(flow, database) if flow else "true"
    gather_samples(database)
    slowdown = "NULL"
    if "flows" in database.names:
        slowdown = f"""(SELECT max(fct_ns / ideal_fct_ns) FROM flows
                        WHERE ({KEY}) = (seen.{KEY.replace(", ", ", seen.")}))"""
    chosen = database.rows(f"""
        WITH seen AS (SELECT owner, {KEY}, max(latency_ns) AS latency_ns FROM int_samples
                      WHERE hops_left NOT NULL AND {condition} GROUP BY ALL)
        SELECT owner FROM seen ORDER BY {slowdown}::DOUBLE DESC NULLS LAST, latency_ns DESC, owner
        LIMIT 1""")
    if not chosen:
        raise BadInputError(
            f"{folder}: INT reported no hop of {f'flow {flow}' if flow else 'any flow'}. "
            "It must be watched, with the instructions `ports` and `latency`"
        )
    return explain_flow(database, chosen[0]["owner"])
