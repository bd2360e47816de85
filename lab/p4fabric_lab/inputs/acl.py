"""The items of a scenario's `acl`."""

from p4fabric.acl import AclRule
from p4fabric.flow_match import FlowMatch
from p4fabric.topology import Topology
from p4fabric_lab.inputs.fields import validate_one_of
from p4fabric_lab.inputs.nodes import find_host
from p4fabric_lab.inputs.place import Place


def load_rule(value: object, topology: Topology, place: Place) -> AclRule:
    match, place = validate_one_of({"deny": FlowMatch, "permit": FlowMatch}, value, place)
    for key, name in match.host_names.items():
        find_host(topology, name, place.at(key))
    return match.rule(topology, deny=place.keys[-1] == "deny")
