"""An emulated network: Mininet's hosts and veths, the engine's links, and either kind of switch."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from p4fabric_lab.experiment import Experiment
    from p4fabric_lab.targets.emulation.fabrics.base import EmulatedFabric

# By name, so that neither target waits for the other's libraries to load.
_CLASSES = {"live": "live:LiveFabric", "bmv2": "bmv2:Bmv2Fabric"}


def new_fabric(target: str, experiment: "Experiment", *, linux_hosts: bool) -> "EmulatedFabric":
    kind: type[EmulatedFabric] = pkgutil.resolve_name(f"{__name__}.{_CLASSES[target]}")
    return kind(experiment, linux_hosts=linux_hosts)
