"""Where an alert's condition holds."""

from dataclasses import dataclass

import duckdb
from duckdb import ColumnExpression, SQLExpression

from p4fabric.failure import Failure
from p4fabric.units import format_period
from p4fabric_lab.monitoring.limits import MAX_FIRING_PER_RULE
from p4fabric_lab.monitoring.settings import Rule
from p4fabric_lab.monitoring.status import Status
from p4fabric_lab.results.database import Database

BUILT_IN_ALERTS = ("switch_unreachable", "link_down", "storage_failing")


@dataclass(frozen=True)
class Breach:
    value: float | None
    detail: str


Breaches = dict[str, Breach]  # by place


def breaches(database: Database, rule: Rule) -> Breaches:
    """The worst groups of the rows in `database`. A place is written like `switch=s1 proto=6`."""
    groups = [ColumnExpression(column) for column in rule.by]
    rows = database.connection.table(rule.table).filter(SQLExpression(rule.filter))
    values = rows.aggregate(
        [SQLExpression(rule.aggregate).alias("_value"), *groups], f"({', '.join(map(str, groups))})"
    )
    if not values.types[0].id.endswith(("int", "integer", "double", "float", "decimal")):
        raise duckdb.BinderException(f"the aggregate gives {values.types[0]}, not a number")
    word, sign, order, threshold = (
        ("above", ">", "DESC", rule.above)
        if rule.below is None
        else ("below", "<", "ASC", rule.below)
    )
    worst = values.filter(f"isfinite(_value::DOUBLE) AND _value {sign} {threshold!r}")
    return {
        " ".join(f"{column}={key}" for column, key in zip(rule.by, keys, strict=True)): Breach(
            float(value),
            f"{rule.aggregate} of {rule.table} is {float(value):,.10g} over the last "
            f"{format_period(rule.window)}, {word} {threshold:,.10g}",
        )
        for value, *keys in worst.order(f"_value {order}").limit(MAX_FIRING_PER_RULE).fetchall()
    }


def built_in_breaches(status: Status, storing: Failure) -> dict[str, Breaches]:
    switches = {
        switch.name: Breach(None, switch.error or f"{switch.address} does not answer")
        for switch in status.switches
        if switch.state == "unreachable"
    }
    links = {f"{a}->{b}": Breach(None, "its heartbeats stopped") for a, b in status.down_links}
    storage = {"": Breach(None, str(storing.reason))} if storing.lasts else {}
    return dict(zip(BUILT_IN_ALERTS, (switches, links, storage), strict=True))
