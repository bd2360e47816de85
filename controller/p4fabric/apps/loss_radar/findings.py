"""Keeps one row of `findings` for each incident, from its first batch on."""

from p4fabric.acl_table import AclTable
from p4fabric.app import Fabric
from p4fabric.loss.incidents import Incident, IncidentLog, Losses
from p4fabric.loss.plan import Plan
from p4fabric.loss.wording import Wording

_LEAST_QUIET_NS = 100_000_000
_QUIET_EPOCHS = 10


class Findings:
    def __init__(self, fabric: Fabric, plan: Plan) -> None:
        self._fabric = fabric
        self._quiet_ns = max(_LEAST_QUIET_NS, _QUIET_EPOCHS * plan.epoch_ns)
        self.log = IncidentLog(self._quiet_ns)
        self.wording = Wording(plan.deployment, AclTable(fabric.acl))
        self._watched_until_ns: dict[Incident, int] = {}  # of those that are not over
        self._stopped_ns = 0

    def add(self, losses: Losses, closed_ns: int) -> Incident:
        incident = self.log.add(losses)
        self._watched_until_ns[incident] = max(self._watched_until_ns.get(incident, 0), closed_ns)
        self.publish(incident)
        return incident

    def publish(self, incident: Incident) -> None:
        watched_until_ns = self._watched_until_ns.get(incident, self._fabric.now_ns())
        key = {
            "time_ns": incident.first_ns,
            "kind": str(incident.cause),
            "place": self.wording.place(incident),
        }
        recorder = self._fabric.recorder
        detail = self.wording.describe(incident, watched_until_ns, self._fabric.format_moment)
        recorder.revise("findings", incident.identity, **key, detail=detail)
        recorder.revise(
            "incidents",
            incident.identity,
            **key,
            until_ns=incident.last_ns,
            packets=incident.packets,
            named_packets=incident.flows.total(),
            flows=len(incident.flows),
        )

    async def keep_current(self) -> None:
        """Say so when an incident is over."""
        fabric = self._fabric
        while await fabric.pause_until(fabric.now_ns() + self._quiet_ns):
            for incident in list(self._watched_until_ns):
                if fabric.now_ns() - incident.last_ns > self._quiet_ns:
                    del self._watched_until_ns[incident]
                    self.publish(incident)
        self._stopped_ns = fabric.now_ns()

    def conclude(self) -> None:
        for incident in self._watched_until_ns:
            self._watched_until_ns[incident] = self._stopped_ns
            self.publish(incident)
