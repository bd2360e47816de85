"""Refuses a scenario in which one part breaks what another needs, or does not suit the topology."""

from p4fabric.features import Features
from p4fabric.features.edge import ECN_ECHO, TCP_HANDSHAKES, UNPAUSED_HOSTS
from p4fabric.features.guarantees import (
    BURST_PATH,
    NO_REFUSALS,
    ONE_QUEUE,
    PACKET_ORDER,
    SENDER_WINDOWS,
    STEADY_DRAIN,
    TCP_FLOWS,
    Terms,
    find_conflict,
)
from p4fabric.topology import Topology
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.faults import BrokenClock, LinkFault, Outage
from p4fabric_lab.inputs.nodes import find_host, find_switch
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.queue_model import check_queue_model
from p4fabric_lab.inputs.transport import Transport


def check_named_nodes(features: Features, topology: Topology, place: Place) -> None:
    for feature_name, feature in features.on.items():
        for kind, name, keys in feature.named_nodes():
            find = find_host if kind == "host" else find_switch
            find(topology, name, place.at(feature_name, *keys))


def check_conflicts(experiment: Experiment, place: Place, *, uses_transport: bool = False) -> None:
    """The transport counts if any flow is reliable, or if hosts are said to use it."""
    _check_program_suffices(experiment, place)
    for name, feature in experiment.features:
        try:
            if feature is not None:
                feature.check(experiment.topology)
        except ValueError as error:
            raise place.at("features", name).error(str(error)) from None
    parties = {}
    if uses_transport or (experiment.workload.rate_bps == 0).any():
        parties["transport"] = _transport_terms(experiment.transport)
    if experiment.pfc:
        parties["pfc"] = Terms(
            {NO_REFUSALS: "senders then count on losing nothing; turn it off"},
            {
                UNPAUSED_HOSTS: "PFC pauses a host whose packets queue",
                STEADY_DRAIN: "this pauses ports",
            },
        )
    parties |= experiment.features.terms()
    if conflict := find_conflict(parties):
        raise place.at(*conflict.breaker.split(".")).error(conflict.reason)
    check_queue_model(experiment.queue_model, experiment.records_ranks, experiment.features, place)
    if experiment.records_connections and experiment.features.fastlane:
        raise place.at("record").error("the logs of connections would lack fastlane's notices")
    if experiment.records_passages and experiment.needs_models:
        raise place.at("record").error("passages cannot go with ranks, or with a queue_model")


def _check_program_suffices(experiment: Experiment, place: Place) -> None:
    if experiment.runs_fabric:
        return
    needs = [place.at("features", name) for name, on in experiment.features if on is not None]
    needs += [place.at("acl")] if experiment.acl else []
    if not all(isinstance(f, LinkFault | Outage | BrokenClock) for f in experiment.faults):
        needs.append(place.at("faults"))
    if needs:
        raise needs[0].error("this asks for tables of the fabric's program, which `program` lacks")


def _transport_terms(transport: Transport) -> Terms:
    needs = {}
    if _reads_stamps(transport):
        needs[BURST_PATH] = (
            f"{transport.name} compares the stamps of successive ACKs, and learns nothing from "
            "those of different paths; choose one that reads no stamps, such as reno"
        )
    if _reads_feedback(transport):
        needs[ONE_QUEUE] = f"switches work out {transport.name}'s rates from its depth"
        needs[BURST_PATH] = (
            f"{transport.name} sends at what one path allows; choose one that asks no switch, "
            "such as reno"
        )
    if transport.goes_back_n:
        needs[PACKET_ORDER] = (
            "go-back-N discards every packet that overtakes another; "
            "give it `recovery: irn` or `framing: tcp`"
        )
    breaks = {}
    if not transport.is_tcp:
        breaks[TCP_FLOWS] = f"{transport.name} sends RoCE frames (cubic, for one, sends TCP's)"
    if transport.handshake is False:
        breaks[TCP_HANDSHAKES] = "`handshake: false` has connections open already"
    if transport.traits.ignores_ecn:
        breaks[ECN_ECHO] = f"{transport.name} ignores ECN (dctcp with `framing: tcp` does not)"
    is_rate_only = "window" in transport.traits.keys and not transport.has_window
    if is_rate_only and transport.recovery != "irn":
        breaks[SENDER_WINDOWS] = (
            f"{transport.name} has no window ({transport.name}+win has one, as has `recovery: irn`)"
        )
    return Terms(needs, breaks)


def _reads_feedback(transport: Transport) -> bool:
    if transport.file is None:
        return transport.traits.reads_feedback
    from p4fabric_lab.algorithms import algorithm_of  # which loads Numba

    return bool(algorithm_of(transport).feedback)


def _reads_stamps(transport: Transport) -> bool:
    if transport.file is None:
        return transport.traits.reads_stamps
    from p4fabric_lab.algorithms import algorithm_of  # which loads Numba

    return algorithm_of(transport).wants_stamps
