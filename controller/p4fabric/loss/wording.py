"""Puts an incident into plain words."""

from collections.abc import Callable, Sequence
from ipaddress import IPv4Address

import numpy as np

from p4fabric.acl_table import AclTable
from p4fabric.loss.corruption import Suspect, suspect_rules
from p4fabric.loss.deployment import Deployment
from p4fabric.loss.evidence import DST_COLUMN, Cause
from p4fabric.loss.incidents import Incident
from p4fabric.topology import Port
from p4fabric.units import format_time

_LISTED = 3
_LEAST_INCAST_SENDERS = 4
_FLOWS_TO_FIND_A_RULE = 256
# Trouble still goes on if it has paused for less than this share of its length.
_PAUSE_SHARE = 0.25
# When a loop ends, a few packets leave it with so little TTL that they expire elsewhere.
_STRAY_SHARE = 0.1


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _listed(words: Sequence[str], conjunction: str = "and") -> str:
    if len(words) > _LISTED + 1:
        words = [*words[:_LISTED], f"{len(words) - _LISTED:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _percent(share: float) -> str:
    return f"{100 * share:.1f}%" if share >= 0.01 else f"{100 * share:.2g}%"


class Wording:
    def __init__(self, deployment: Deployment, acl: AclTable) -> None:
        self._deployment, self._acl = deployment, acl
        self._hosts = {int(host.ip): host.name for host in deployment.topology.hosts}
        self._as_cabled = set(deployment.topology.links)

    def place(self, incident: Incident) -> str:
        """A switch, or a link. One that loses both ways is written as the topology has it."""
        if len(incident.switches) == 1:
            return incident.switches[0]
        return self._deployment.place(self._links(incident)[0])

    def describe(
        self, incident: Incident, watched_until_ns: int, moment: Callable[[int], str] = format_time
    ) -> str:
        first, last = moment(incident.first_ns), moment(incident.last_ns)
        length_ns = incident.last_ns - incident.first_ns
        when = f"at {first}" if first == last else f"from {first} to {last}"
        if watched_until_ns - incident.last_ns < _PAUSE_SHARE * length_ns:
            when = f"since {first}"
        at_least = "at least " * (incident.flows.total() < incident.packets)
        flows = at_least + _plural(len(incident.flows) or 1, "flow")
        sentences = [
            f"{self._trouble(incident)} {when}: {_plural(incident.packets, 'packet')}, {flows}",
            "It has no meters, so this is judged by the pattern alone" * incident.by_pattern,
            self._accusation(incident),
            incident.remedy,
        ]
        return ". ".join(filter(None, sentences))

    def _links(self, incident: Incident) -> list[Port]:
        if incident.cause == Cause.CONGESTION or incident.switches:
            return sorted(incident.tolls, key=lambda link: -incident.tolls[link].packets)
        least = _STRAY_SHARE * max(toll.packets for toll in incident.tolls.values())
        links = [
            link
            for link, toll in incident.tolls.items()
            if incident.cause != Cause.LOOP or toll.packets > least
        ]
        return sorted(links, key=lambda link: link not in self._as_cabled)

    def _trouble(self, incident: Incident) -> str:
        links = self._links(incident)
        arrows = [" -> ".join(self._deployment.ends(link)) for link in links]
        subject = " and ".join(arrows)
        if incident.switches:
            several = len(incident.switches) > 1
            subject = "the black box of " * several + _listed(incident.switches)
        elif incident.cause != Cause.CONGESTION and len(links) == 2:
            subject = " <-> ".join(self._deployment.ends(links[0]))
        match incident.cause:
            case Cause.CONGESTION if incident.switches:
                return f"{subject} overflows a queue{self._incast(incident)}"
            case Cause.CONGESTION:
                verb = "overflows its queue" if len(links) == 1 else "overflow their queues"
                return f"{_listed(arrows)} {verb}{self._incast(incident)}"
            case Cause.RANDOM if incident.switches:
                return f"{subject}, or a link of it, drops packets at random"
            case Cause.RANDOM if not all(toll.has_rate for toll in incident.tolls.values()):
                return f"{subject} drops packets at random"
            case Cause.RANDOM:
                there, *back = (_percent(incident.tolls[link].drop_rate) for link in links)
                rates = f"{there} one way and {back[0]} the other" if back else there
                return f"{subject} drops {rates} at random"
            case Cause.BLACKHOLE if incident.switches:
                return f"{subject} is a black hole for {self._destinations(incident)}"
            case Cause.BLACKHOLE:
                return f"{subject} is a black hole for all that it carries"
            case Cause.LOOP:
                nodes = sorted({name for link in links for name in self._deployment.ends(link)})
                return (
                    f"packets for {self._destinations(incident)} loop through {_listed(nodes)}"
                    " until their TTL runs out,"
                )
            case Cause.UNKNOWN:
                return f"{subject} loses packets for no one clear reason"

    def host(self, address: int) -> str:
        name = self._hosts.get(address)
        return f"{name} ({IPv4Address(address)})" if name else str(IPv4Address(address))

    def _destinations(self, incident: Incident) -> str:
        hosts = [self.host(address) for address, _ in incident.destinations.most_common()]
        return _listed(hosts or ["some destinations"])

    def _incast(self, incident: Incident) -> str:
        main = incident.main_destination
        senders = {flow[0] for flow in incident.flows if flow[DST_COLUMN] == main}
        if main is None or len(senders) < _LEAST_INCAST_SENDERS:
            return ""
        return f" in an incast of {len(senders):,} senders to {self.host(main)}"

    def _accusation(self, incident: Incident) -> str:
        if incident.cause != Cause.BLACKHOLE or not incident.wrong_denials:
            return ""
        flows = list(incident.flows)[:_FLOWS_TO_FIND_A_RULE]
        suspects = suspect_rules(self._acl, np.array(flows, np.uint32)) if flows else []
        charge = "Its ACL denies what the rules permit"
        if not suspects:
            return charge
        return f"{charge}: suspect {_listed([self._suspect(each) for each in suspects], 'or')}"

    def _suspect(self, suspect: Suspect) -> str:
        bit = f"bit {suspect.bit} of {suspect.field}" if suspect.field else "a flipped bit"
        return f"{bit} in rule {suspect.rule + 1} ({self._acl.rules[suspect.rule]})"
