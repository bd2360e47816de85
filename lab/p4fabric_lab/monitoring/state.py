"""What the parts of the monitor share."""

import time
from importlib.metadata import version

from p4fabric_lab.monitoring.alerts.firing import Alerts
from p4fabric_lab.monitoring.health import Health, StorageHealth
from p4fabric_lab.monitoring.plan import MonitorPlan
from p4fabric_lab.monitoring.status import Daemon
from p4fabric_lab.store.manifest import EMPTY
from p4fabric_lab.store.recording import Recording


class State:
    def __init__(self, plan: MonitorPlan, daemon: Daemon) -> None:
        self.plan, self.daemon = plan, daemon
        self.alerts = Alerts(lambda: self.plan)
        self.recording: Recording | None = None  # while it is the primary
        self.version = version("p4fabric")
        self._began_ns = time.monotonic_ns()

    def health(self) -> Health:
        status, recording, alerts = self.daemon.status(), self.recording, self.alerts
        manifest = recording.store.manifest if recording and recording.store else EMPTY
        problems = [
            status.config_error and f"the last reload was refused: {status.config_error}",
            status.crash and f"an app crashed, so all were stopped for a while: {status.crash}",
            alerts.webhook.error,
            *(f"the rule {name} failed: {error}" for name, error in alerts.errors.items()),
        ]
        return Health(
            version=self.version,
            role=status.role,
            ready=status.role == "primary" and all(s.is_well for s in status.switches),
            uptime_ns=time.monotonic_ns() - self._began_ns,
            problems=[problem for problem in problems if problem],
            switches=list(status.switches),
            links=len(self.daemon.topology.links),
            down_links=list(status.down_links),
            storage=StorageHealth(
                path=str(self.plan.folder),
                error=recording.failure.reason if recording else None,
                size_bytes=manifest.size_bytes,
                files=len(manifest.parts),
                committed_ns=manifest.until_ns,
                written_rows=recording.written_rows if recording else 0,
                dropped_rows=recording.dropped_rows if recording else 0,
            ),
            alerts=alerts.firing,
        )
