"""The settings of AC/DC and of the rate limiters, which both edit TCP at a host's first switch."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from p4fabric.features.feature import FRAME_BYTES, Feature, NamedNode, RowCells, hosts_in
from p4fabric.features.guarantees import (
    CHOICE_OF_QUEUE,
    HOSTS_ON_LEAVES,
    ONE_QUEUE,
    TCP_FLOWS,
    Guarantee,
    Terms,
)
from p4fabric.flow_match import FlowMatch, Matches
from p4fabric.paths import longest_round_trip_ns
from p4fabric.settings import Settings
from p4fabric.topology import Topology
from p4fabric.units import RateBps, SizeBytes, TimeNs, format_rate

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload

TCP_HANDSHAKES = Guarantee("TCP's connections to begin with a handshake")
ECN_ECHO = Guarantee("senders to slow down for TCP's ECE flag")
UNPAUSED_HOSTS = Guarantee("hosts never to be paused")

TENANTS_PER_HOST = 6  # of BMv2's eight queues, one is for other traffic and one for the fabric's
MAX_CONNECTIONS = 16_384
_MAX_MATCHES = 1000
_TCP = 6
_THRESHOLD_FRAMES, _THRESHOLD_S = 5, 40e-6  # about a round trip of a datacenter
_THRESHOLD_ROUND_TRIPS = 0.25  # DCTCP's needs a seventh (Alizadeh et al., 2010)
_MOST_BYTES = 2**30


def _fits_table(cells: int) -> int:
    if not 2 <= cells <= MAX_CONNECTIONS:
        raise ValueError(f"a switch has room for 2 to {MAX_CONNECTIONS:,} connections")
    return cells


_Rate = Annotated[RateBps, Field(ge=1000, le=10**13)]
_Bytes = Annotated[SizeBytes, Field(ge=64, le=_MOST_BYTES)]
_Gain = Annotated[float, Field(gt=0, le=1, strict=True)]


class TrackingFeature(Feature):
    """Where both features are on, they share a table, with the larger of each of its settings."""

    connections: Annotated[RowCells, AfterValidator(_fits_table)] = MAX_CONNECTIONS
    idle_timeout: Annotated[TimeNs, Field(ge=1000, le=3600 * 10**9)] = 60 * 10**9
    # With one, a receiver that delays its ACKs would stall the sender.
    min_segments: Annotated[int, Field(ge=1, le=10, strict=True)] = 2

    @staticmethod
    def shared_apps(features: Sequence[Feature]) -> "list[App]":
        from p4fabric.apps.edge.connections import Connections

        acdc = next((each for each in features if isinstance(each, AcdcSettings)), None)
        limiters = next((each for each in features if isinstance(each, RateLimiterSettings)), None)
        return [Connections(acdc, limiters)]


def has_virtual_switch(topology: Topology, host: str) -> bool:
    """Whether its switch has only one other link, and that to a switch."""
    peers = [port.peer for port in topology.ports[topology.uplink(host).peer].values()]
    return len(peers) == 2 and sum(peer in topology.host_by_name for peer in peers) == 1


def _window_needs(name: str) -> dict[Guarantee, str]:
    return {
        TCP_FLOWS: f"{name} steers them by their receive windows",
        TCP_HANDSHAKES: f"{name} learns from that how windows are scaled",
    }


class AcdcClass(Settings):
    """How the edge treats some flows. Each is matched as its data goes."""

    match: Matches = (FlowMatch(),)
    priority: Annotated[float, Field(ge=0, le=1, strict=True)] = 1  # the paper's beta
    max_rate: _Rate | None = None
    max_window: _Bytes = 2**30
    exempt: StrictBool = False

    @model_validator(mode="after")
    def _check_meaning(self) -> Self:
        if any(match.proto not in (None, _TCP) for match in self.match):
            raise ValueError("AC/DC is only for TCP")
        if self.exempt and (unused := self.model_fields_set - {"match", "exempt"}):
            raise ValueError(f"`{min(unused)}` has no meaning for flows that are exempt")
        return self


class AcdcSettings(TrackingFeature):
    classes: tuple[AcdcClass, ...] = ()  # the first that matches decides
    police: StrictBool = True

    def check(self, topology: Topology) -> None:
        if sum(len(each.match) for each in self.classes) > _MAX_MATCHES:
            raise ValueError(f"the classes have more than {_MAX_MATCHES} matches in all")

    def named_nodes(self) -> Iterator[NamedNode]:
        for index, each in enumerate(self.classes):
            yield from hosts_in(each.match, "classes", index, "match")

    def terms(self) -> Terms:
        return Terms(_window_needs("it"))

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.drops import Drops
        from p4fabric.apps.edge.acdc import Acdc

        return [Acdc(self), Drops("edge.policed", {0: "beyond_window"})]


class Tenant(Settings):
    """Some of what a host sends, and the rate on the wire that all of that shares."""

    host: str
    rate: _Rate
    match: Matches = (FlowMatch(),)
    kind: Literal["plain", "dem", "spring"] | None = None  # the feature's, unless given
    threshold: _Bytes | None = None  # K, or K1
    high_threshold: _Bytes | None = None  # K2

    @property
    def _least_low_bytes(self) -> int:
        usual_bytes = max(_THRESHOLD_FRAMES * FRAME_BYTES, round(self.rate / 8 * _THRESHOLD_S))
        return self.threshold or usual_bytes

    def thresholds_bytes(self, topology: Topology) -> tuple[int, int]:
        """A window that is cut must still fill the path, so K1 grows with the round trip."""
        peers = [match.host_names.get("dst") for match in self.match]
        named = [name for name in peers if name]
        round_trip_ns = longest_round_trip_ns(topology, self.host, named if all(peers) else None)
        path_bytes = round(self.rate / 8e9 * round_trip_ns * _THRESHOLD_ROUND_TRIPS)
        most_bytes = (self.high_threshold or _MOST_BYTES) // 2
        low_bytes = self.threshold or max(self._least_low_bytes, min(path_bytes, most_bytes))
        return low_bytes, self.high_threshold or 2 * low_bytes

    @model_validator(mode="after")
    def _check_meaning(self) -> Self:
        if self.high_threshold and self.high_threshold <= (low_bytes := self._least_low_bytes):
            raise ValueError(f"high_threshold must be above the threshold of {low_bytes} B")
        if any(match.src for match in self.match):
            raise ValueError("a tenant's packets come from its `host`, so `match` takes no `src`")
        return self


class RateLimiterSettings(TrackingFeature):
    kind: Literal["plain", "dem", "spring"] = "spring"
    tenants: Annotated[tuple[Tenant, ...], Field(min_length=1)]  # the first that matches decides
    alpha: _Gain = 0.5
    beta: _Gain = 0.5

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(tenant.host for tenant in self.tenants))

    @property
    def kinds(self) -> set[str]:
        return {tenant.kind or self.kind for tenant in self.tenants}

    def tenants_at(self, topology: Topology, switch: str) -> Iterator[Tenant]:
        return (each for each in self.tenants if topology.uplink(each.host).peer == switch)

    def named_nodes(self) -> Iterator[NamedNode]:
        for index, tenant in enumerate(self.tenants):
            yield NamedNode("host", tenant.host, ("tenants", index, "host"))
            yield from hosts_in(tenant.match, "tenants", index, "match")

    def virtual_switch_hosts(self, topology: Topology) -> list[str]:
        return [host for host in self.hosts if not has_virtual_switch(topology, host)]

    def longest_queueing_ns(self, topology: Topology) -> int:
        return max(t.thresholds_bytes(topology)[1] * 8 * 10**9 // t.rate for t in self.tenants)

    def check(self, topology: Topology) -> None:
        for switch in dict.fromkeys(topology.uplink(host).peer for host in self.hosts):
            tenants, ports = list(self.tenants_at(topology, switch)), topology.ports[switch]
            host, link_bps = tenants[0].host, min(port.rate_bps for port in ports.values())
            if not has_virtual_switch(topology, host):
                raise ValueError(f"{host} needs a virtual switch: one that has only one other link")
            if len(tenants) > TENANTS_PER_HOST:
                raise ValueError(f"{host} has more than {TENANTS_PER_HOST} tenants")
            if sum(len(tenant.match) for tenant in tenants) > _MAX_MATCHES:
                raise ValueError(f"{host}'s tenants have more than {_MAX_MATCHES} matches in all")
            if (total_bps := sum(tenant.rate for tenant in tenants)) > link_bps:
                raise ValueError(
                    f"{host}'s tenants have {format_rate(total_bps)} in all, "
                    f"and its link has {format_rate(link_bps)}"
                )

    def terms(self) -> Terms:
        needs = {
            CHOICE_OF_QUEUE: "each tenant has its own",
            UNPAUSED_HOSTS: "one tenant's queue would stop the others",
        }
        if "spring" in self.kinds:
            needs |= _window_needs("SPRING")
        if "dem" in self.kinds:
            needs[TCP_FLOWS] = needs[ECN_ECHO] = "direct ECE marking only sets a flag in ACKs"
        breaks = {
            CHOICE_OF_QUEUE: "a rate limiter puts a tenant's packets in its queue",
            ONE_QUEUE: "a rate limiter gives each tenant a queue",
            HOSTS_ON_LEAVES: "a rate limiter puts a virtual switch in its host",
        }
        return Terms(needs, breaks)

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.edge.limiters import RateLimiters

        return [RateLimiters(self)]
