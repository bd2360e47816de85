"""`p4fabric explain`: where a flow's packets waited, and behind whom."""

from pathlib import Path
from typing import Any

from p4fabric_lab.errors import BadInputError
from p4fabric_lab.explain.closer_look import NotRepeatableError, look_closer
from p4fabric_lab.explain.report import explain_flow
from p4fabric_lab.explain.shares import gather_samples
from p4fabric_lab.inputs.scenario import load_for_repeat
from p4fabric_lab.progress import Phases
from p4fabric_lab.results.database import Database, Row
from p4fabric_lab.results.diagnosis import Diagnosis
from p4fabric_lab.results.flow_choice import KEY, flow_condition
from p4fabric_lab.results.folder import DEFAULT_PARENT, SUMMARY, stored_summary
from p4fabric_lab.results.parts import Line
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


def _slowest(database: Database, condition: str) -> Row | None:
    """Of the flows that fit: against its ideal, or else the longest delayed."""
    gather_samples(database)
    slowdown = "NULL"
    if "flows" in database.names:
        slowdown = f"""(SELECT max(fct_ns / ideal_fct_ns) FROM flows
                        WHERE ({KEY}) = (seen.{KEY.replace(", ", ", seen.")}))"""
    rows = database.rows(f"""
        WITH seen AS (SELECT owner, {KEY}, max(latency_ns) AS latency_ns FROM int_samples
                      WHERE hops_left NOT NULL AND {condition} GROUP BY ALL)
        FROM seen ORDER BY {slowdown}::DOUBLE DESC NULLS LAST, latency_ns DESC, owner LIMIT 1""")
    return rows[0] if rows else None


def _explain_closely(
    summary: dict[str, Any], database: Database, flow: Row, *, is_trusted: bool
) -> Diagnosis | None:
    """None if the scenario has chosen a period of its own."""
    name, overrides = str(summary.get("scenario")), summary.get("overrides", ())
    experiment = load_for_repeat(name, overrides, is_trusted=is_trusted)
    if not experiment.features.int:
        raise NotRepeatableError("its scenario has no INT any more")
    if experiment.features.int.period:
        return None
    with Phases() as phases:
        closer = look_closer(experiment, database, summary["simulated_ns"], flow, phases)
    gather_samples(closer)
    sql = f"SELECT owner FROM int_samples WHERE ({KEY}) = (?, ?, ?, ?, ?) AND hops_left NOT NULL"
    found = closer.connection.execute(sql, [flow[name] for name in KEY.split(", ")]).fetchone()
    if not found:
        raise NotRepeatableError("the flow is not reported again")
    note = Line(
        "INT's default period is too long for this, so the run was repeated with a short one."
    )
    return explain_flow(closer, found[0], [note])


def explain(folder: Path, flow: str | None, *, may_repeat: bool, is_trusted: bool) -> Diagnosis:
    database, summary = open_result(folder), stored_summary(folder) or {}
    _check(folder, database)
    chosen = _slowest(database, flow_condition(flow, database) if flow else "true")
    if not chosen:
        raise BadInputError(
            f"{folder}: INT reported no hop of {f'flow {flow}' if flow else 'any flow'}. "
            "It must be watched, with the instructions `ports` and `latency`"
        )
    notes = []
    if may_repeat and summary.get("target") == "sim":
        try:
            if diagnosis := _explain_closely(summary, database, chosen, is_trusted=is_trusted):
                return diagnosis
        except (NotRepeatableError, BadInputError) as error:
            notes.append(
                Line(f"The run could not be repeated for more reports: {error}", "warning")
            )
    return explain_flow(database, chosen["owner"], notes)
