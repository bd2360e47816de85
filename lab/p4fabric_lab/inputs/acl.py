"""The items of a scenario's `acl`, and INT's watch list, which is written like them."""

from p4fabric.acl import AclRule
from p4fabric.features import Features
from p4fabric.flow_match import FlowMatch
from p4fabric.topology import Topology
from p4fabric_lab.inputs.fields import validate_one_of
from p4fabric_lab.inputs.nodes import find_host
from p4fabric_lab.inputs.place import Place


def load_rule(value: object, topology: Topology, place: Place) -> AclRule:
    match, place = validate_one_of({"deny": FlowMatch, "permit": FlowMatch}, value, place)
    _check_hosts(match, topology, place)
    return match.rule(topology, deny=place.keys[-1] == "deny")


def check_watch_list(features: Features, topology: Topology, place: Place) -> None:
    if settings := features.int:
        for key, matches in (("watch", settings.watch), ("ignore", settings.ignore)):
            for index, match in enumerate(matches):
                _check_hosts(match, topology, place.at("int", key, index))


def _check_hosts(match: FlowMatch, topology: Topology, place: Place) -> None:
    for key, name in match.host_names.items():
        find_host(topology, name, place.at(key))
