"""The controller's apps for an experiment's fabric, in a run or in a daemon."""

from dataclasses import replace
from itertools import chain

from p4fabric.app import App
from p4fabric.features import fabric_apps
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.programs import load_apps
from p4fabric_lab.targets.fabric import Fabric
from p4fabric_lab.targets.transport import ecn_profiles, feedback_plan, least_timeout_ns


def suited_to_hosts(experiment: Experiment, fabric: Fabric) -> Experiment:
    """A run knows its hosts' time-out, which a daemon must be told."""
    features = experiment.features
    if features.on:
        features = features.for_timeout(least_timeout_ns(experiment, fabric))
    return replace(experiment, features=features)


def experiment_apps(experiment: Experiment, *, hpcc_stamps: bool) -> list[App]:
    apps = fabric_apps(
        experiment.topology,
        experiment.features,
        acl=experiment.acl,
        workload=experiment.workload if len(experiment.workload) else None,
        hpcc_stamps=hpcc_stamps,
        feedback=feedback_plan(experiment),
        ecn=ecn_profiles(experiment),
        ack_priority=experiment.transport.ack_priority,
    )
    return [*(apps if experiment.runs_fabric else ()), *chain(*map(load_apps, experiment.apps))]
