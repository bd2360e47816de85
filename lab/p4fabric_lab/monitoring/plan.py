"""The monitor's settings with every file read and every rule tried."""

import ssl
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pyarrow as pa

from p4fabric.tables import SCHEMAS
from p4fabric_lab.errors import BadInputError, suggest
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.monitoring.alerts.rules import BUILT_IN_ALERTS, breaches
from p4fabric_lab.monitoring.settings import Address, HttpSettings, MonitorSettings, Rule
from p4fabric_lab.monitoring.token import read_token
from p4fabric_lab.results.database import Database, sql_problem
from p4fabric_lab.results.fragments import UNREADABLE
from p4fabric_lab.store.checks import check_columns, check_store_folder
from p4fabric_lab.store.compaction import Retention
from p4fabric_lab.store.tables import DAEMON_SCHEMAS


@dataclass(frozen=True)
class MonitorPlan:
    folder: Path
    retention: Retention
    listen: Address
    token: str | None = field(repr=False)
    certificate_and_key: tuple[Path, Path] | None
    webhook: str | None = field(repr=False)
    rules: tuple[Rule, ...]


def plan_monitor(
    settings: MonitorSettings,
    base: Path,
    place: Place,
    app_tables: Iterable[Mapping[str, pa.Schema]] = (),
) -> MonitorPlan:
    """Paths are relative to `base`, and `place` is that of the whole config."""
    storage, alerts = settings.storage, settings.alerts
    if storage.path.startswith(("~", "$")):  # or a folder of that very name would be made
        raise place.at("storage", "path").error("no shell reads this, so write the path in full")
    folder = (base / storage.path).absolute()
    added = {name: schema for each in app_tables for name, schema in each.items()}
    if taken := sorted(added.keys() & DAEMON_SCHEMAS):
        raise place.at("apps").error(f"the daemon has a table called {taken[0]!r} of its own")
    try:
        check_store_folder(folder)
        check_columns(folder, added)
    except (BadInputError, *UNREADABLE) as error:
        raise place.at("storage", "path").error(str(error)) from None
    schemas = SCHEMAS | added | DAEMON_SCHEMAS
    _check_rules(alerts.rules, schemas, place.at("alerts", "rules"))
    return MonitorPlan(
        folder,
        Retention(storage.retention, storage.max_size),
        settings.http.listen,
        read_token(base / name, place.at("http", "token_file"))
        if (name := settings.http.token_file)
        else None,
        _certificate_and_key(settings.http, base, place.at("http", "certificate")),
        str(alerts.webhook) if alerts.webhook else None,
        tuple(alerts.rules),
    )


def _certificate_and_key(http: HttpSettings, base: Path, place: Place) -> tuple[Path, Path] | None:
    if not (http.certificate and http.key):
        return None
    certificate, key = base / http.certificate, base / http.key
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except (OSError, ValueError) as error:
        cause = f"{certificate} and {key} are not a PEM certificate and its key: {error}"
        raise place.error(cause) from None
    return certificate, key


def _check_rules(rules: list[Rule], schemas: Mapping[str, pa.Schema], place: Place) -> None:
    if not rules:
        return
    names = set(BUILT_IN_ALERTS)
    database = Database({name: schema.empty_table() for name, schema in schemas.items()})
    with closing(database.connection):
        for index, rule in enumerate(rules):
            if rule.name in names:
                raise place.at(index, "name").error(f"another alert is named {rule.name}")
            names.add(rule.name)
            if rule.table not in schemas:
                cause = (
                    f"the features that are on fill no such table; {suggest(rule.table, schemas)}"
                )
                raise place.at(index, "table").error(cause)
            columns = schemas[rule.table].names
            for column in rule.by:
                if column not in columns:
                    cause = f"{rule.table} has no column {column!r}; {suggest(column, columns)}"
                    raise place.at(index, "by").error(cause)
            try:
                breaches(database, rule)
            except duckdb.Error as error:
                raise place.at(index).error(sql_problem(error)) from None
