"""Gives the simulated switches the scenario's model of a queue, and tells what it counted."""

from collections.abc import Mapping

import pyarrow as pa

from p4fabric_engine.models.fitting import Fitting
from p4fabric_engine.switch.switch import Switch
from p4fabric_lab.experiment import Experiment

_COUNTS = ("ranked", "inversions", "round_inversions", "sketched", "misplaced")


class QueueModels:
    def __init__(self, experiment: Experiment, switches: Mapping[str, Switch]) -> None:
        self._topology, model = experiment.topology, experiment.queue_model
        self._fittings = {name: Fitting(switch) for name, switch in switches.items()}
        frames = experiment.transport.frame_sizes
        for fitting in self._fittings.values():
            if not model or model.kind == "exact_rank":
                fitting.watch_ranks(sorts=model is not None)
            elif model.kind == "ideal_fq":
                fitting.share_ideally()
            else:
                quantum_bytes = frames.payload + frames.header
                fitting.share_stochastically(model.queues, quantum_bytes, experiment.seed)

    def tables(self) -> dict[str, pa.Table]:
        rows = [
            {"node": name, "peer": self._topology.ports[name][number].peer}
            | {count: getattr(ranks, count) for count in _COUNTS}
            for name, fitting in self._fittings.items()
            for number, ranks in fitting.ranks.items()
        ]
        return {"ranks": pa.Table.from_pylist(rows)} if rows else {}
