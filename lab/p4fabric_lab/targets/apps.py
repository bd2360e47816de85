"""The controller's apps for an experiment's fabric, in a run or in a daemon."""

from itertools import chain

from p4fabric.app import App
from p4fabric.features import fabric_apps
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.programs import load_apps
from p4fabric_lab.targets.transport import ecn_profiles, feedback_plan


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
