"""What a run records packet by packet, if it is asked to: for replay, and to score that."""

import pyarrow as pa

from p4fabric_engine.hosts.traffic import Traffic
from p4fabric_engine.replay.queues import QueueWatcher
from p4fabric_engine.replay.recorder import Recorder
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.replay.logs import TABLE, Logs, logs_table, needs_clock
from p4fabric_lab.replay.passages import passages_table
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.fabric import Fabric
from p4fabric_lab.targets.transport import hosts_transport


class Recorders:
    def __init__(
        self, experiment: Experiment, fabric: Fabric, traffic: Traffic, clock: Clock
    ) -> None:
        self._experiment, self._fabric = experiment, fabric
        self._traffic, self._origin_ps = traffic, clock.origin_ps
        self._recorder = self._watcher = None
        if experiment.records_connections:
            has_clock = needs_clock(experiment.transport)
            self._recorder = Recorder(fabric.network, len(traffic.flows), has_clock=has_clock)
        if experiment.records_passages:
            self._watcher = QueueWatcher(fabric.network)

    def tables(self) -> dict[str, pa.Table]:
        experiment, tables = self._experiment, {}
        if self._recorder:
            transport = hosts_transport(experiment, self._fabric)
            recording, flows = self._recorder.finish(), self._traffic.flows
            tables[TABLE] = logs_table(
                Logs.of(experiment, transport, flows, recording, self._origin_ps)
            )
        if self._watcher:
            passages = self._watcher.take()
            tables["passages"] = passages_table(experiment.topology, passages, self._origin_ps)
        return tables
