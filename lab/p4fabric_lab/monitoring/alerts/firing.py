"""Which alerts are firing. Each change is logged, stored, and sent to the webhook."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import duckdb

from p4fabric_lab.errors import BadInputError
from p4fabric_lab.monitoring.alerts.rules import (
    BUILT_IN_ALERTS,
    Breach,
    Breaches,
    breaches,
    built_in_breaches,
)
from p4fabric_lab.monitoring.alerts.webhook import Webhook
from p4fabric_lab.monitoring.health import Firing
from p4fabric_lab.monitoring.plan import MonitorPlan
from p4fabric_lab.monitoring.settings import Rule
from p4fabric_lab.monitoring.status import Status
from p4fabric_lab.results.database import sql_problem
from p4fabric_lab.results.fragments import UNREADABLE
from p4fabric_lab.store.recording import Recording
from p4fabric_lab.store.window import recent

_PERIOD_S = 0.5
# A new term takes a while to learn what is still down.
_SETTLING_S = 10
_UNRESOLVED = """
    SELECT alert, place, time_ns AS since_ns, value, detail FROM alerts
    QUALIFY time_ns = max(time_ns) OVER (PARTITION BY alert, place) AND state = 'firing'"""
_LOG = logging.getLogger(__name__)


class Alerts:
    def __init__(self, plan: Callable[[], MonitorPlan]) -> None:
        self.webhook = Webhook(lambda: plan().webhook)
        self.errors: dict[str, str] = {}  # by rule
        self.silenced_until_ns: dict[str, int] = {}
        self._plan = plan
        self._firing: dict[str, dict[str, Firing]] = {}
        # It outlasts a term, or a reload would take what was silenced for what was told.
        self._unannounced: set[tuple[str, str]] = set()

    @property
    def names(self) -> list[str]:
        return [*BUILT_IN_ALERTS, *(rule.name for rule in self._plan().rules)]

    @property
    def firing(self) -> list[Firing]:
        return [each for places in self._firing.values() for each in places.values()]

    def is_silenced(self, name: str) -> bool:
        return self.silenced_until_ns.get(name, 0) > time.time_ns()

    async def watch(self, recording: Recording, status: Callable[[], Status]) -> None:
        """For one term. What a former term left firing is not announced again."""
        folder, began_s = self._plan().folder, time.monotonic()
        due_s: dict[Rule, float] = {}
        try:
            inherited = await asyncio.to_thread(_unresolved, folder)
            for each in inherited:
                self._firing.setdefault(each.alert, {})[each.place] = each
            while True:
                await asyncio.sleep(_PERIOD_S)
                found = built_in_breaches(status(), recording.failure)
                for each in inherited if time.monotonic() < began_s + _SETTLING_S else ():
                    found.get(each.alert, {}).setdefault(each.place, Breach(None, each.detail))
                found |= {name: {} for name in self._firing if name not in self.names}
                due_s = {rule: due_s.get(rule, 0) for rule in self._plan().rules}
                self.errors = {n: error for n, error in self.errors.items() if n in self.names}
                for name, places in found.items():
                    self._update(name, places, recording)
                # Without new rows, a rule would take a full disk for a quiet fabric.
                for rule in due_s if recording.store and not recording.failure else ():
                    now_s = time.monotonic()
                    is_early = rule.below is not None and now_s < began_s + rule.window / 1e9
                    if now_s >= due_s[rule] and not is_early:
                        due_s[rule] = now_s + rule.every / 1e9 - _PERIOD_S
                        await self._evaluate(rule, folder, recording)
        finally:
            self._firing.clear()

    async def _evaluate(self, rule: Rule, folder: Path, recording: Recording) -> None:
        def evaluate() -> Breaches:
            with recent(folder, time.time_ns() - rule.window, [rule.table]) as database:
                return breaches(database, rule)

        try:
            places = await asyncio.to_thread(evaluate)
        except (duckdb.Error, BadInputError, *UNREADABLE) as error:
            if rule.name not in self.errors:
                _LOG.error("a rule failed", extra={"alert": rule.name, "error": str(error)})
            self.errors[rule.name] = sql_problem(error)
        else:
            self.errors.pop(rule.name, None)
            self._update(rule.name, places, recording)

    def _update(self, name: str, places: Breaches, recording: Recording) -> None:
        now_ns, before = time.time_ns(), self._firing.pop(name, {})
        for place, breach in places.items():
            former = before.pop(place, None)
            since_ns = former.since_ns if former else now_ns
            firing = Firing(name, place, since_ns, breach.value, breach.detail)
            self._firing.setdefault(name, {})[place] = firing
            if not former:
                _record(firing, "firing", now_ns, recording)
                self._unannounced.add((name, place))
            if (name, place) in self._unannounced and not self.is_silenced(name):
                self._unannounced.remove((name, place))
                self._announce(firing, "firing", now_ns)
        for place, former in before.items():
            resolved = replace(former, value=None)
            _record(resolved, "resolved", now_ns, recording)
            if (name, place) not in self._unannounced:
                self._announce(resolved, "resolved", now_ns)
            self._unannounced.discard((name, place))

    def _announce(self, firing: Firing, state: str, now_ns: int) -> None:
        subject = " at ".join(filter(None, (firing.alert, firing.place)))
        text = f"{subject}: {firing.detail}" if state == "firing" else f"{subject} is resolved"
        self.webhook.send({**vars(firing), "state": state, "time_ns": now_ns, "text": text})


def _record(firing: Firing, state: str, now_ns: int, recording: Recording) -> None:
    row = {key: value for key, value in vars(firing).items() if key != "since_ns"}
    _LOG.log(logging.WARNING if state == "firing" else logging.INFO, f"alert {state}", extra=row)
    recording.add("alerts", time_ns=now_ns, state=state, **row)


def _unresolved(folder: Path) -> list[Firing]:
    try:
        with recent(folder, 0, ["alerts"]) as database:
            return [Firing(**row) for row in database.rows(_UNRESOLVED)]
    except (duckdb.Error, BadInputError, *UNREADABLE):
        return []  # nothing is stored yet
