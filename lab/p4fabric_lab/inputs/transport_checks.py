"""What can be told of `transport` and `pfc` only beside the rest of a scenario."""

from pathlib import Path

from p4fabric.topology import Topology
from p4fabric.units import format_size
from p4fabric_lab.inputs.pfc import headroom_bytes
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.transport import Pfc, Transport


def resolve_transport(transport: Transport, folder: Path, place: Place) -> Transport:
    """A user's file gets its full path, and is compiled."""
    if transport.file is None:
        return transport
    # This loads Numba, which no other check needs.
    from p4fabric_lab.algorithms import algorithm_of, parse_parameters

    transport = transport.model_copy(update={"kind": str((folder / transport.file).absolute())})
    algorithm = algorithm_of(transport, place)
    parse_parameters(transport, algorithm, place.at("parameters"))
    for key in ("interval", "error"):
        if getattr(transport, key) and not algorithm.feedback:
            raise place.at(key).error("this is for an algorithm that sets FEEDBACK")
    if (algorithm.wants_stamps or algorithm.feedback) and transport.is_tcp:
        raise place.at("framing").error("switches stamp only RoCE's frames")
    if algorithm.wants_pairs and not transport.is_tcp:
        raise place.at("framing").error("only TCP's receivers time pairs; give it `framing: tcp`")
    return transport


def check_headroom(
    pfc: Pfc,
    transport: Transport,
    topology: Topology,
    buffer_bytes: int,
    priorities: int,
    place: Place,
) -> None:
    if pfc is None:
        return
    needs = {
        switch: priorities
        * sum(headroom_bytes(pfc, transport, port) for port in topology.ports[switch].values())
        for switch in topology.switches
    }
    switch = max(needs, key=needs.__getitem__)
    if needs[switch] >= buffer_bytes:
        raise place.at("pfc").error(
            f"the ports of {switch} need {format_size(needs[switch])} of headroom, and `buffer` "
            f"is {format_size(buffer_bytes)}; make it larger than that"
        )
