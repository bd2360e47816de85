"""The load balancer's settings. A kind is a line of `_KINDS`, and a class in `apps.balancing`."""

from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

from pydantic import Field, StrictBool, ValidationInfo, field_validator, model_validator

from p4fabric.features.feature import Feature
from p4fabric.features.guarantees import (
    BURST_PATH,
    CHOICE_OF_QUEUE,
    DESTINATION_MAC,
    FLOW_PATH,
    HOSTS_ON_LEAVES,
    ONE_QUEUE,
    PACKET_ORDER,
    SOURCE_MAC,
    TCP_FLOWS,
    Terms,
)
from p4fabric.paths import leaf_prefixes, switch_graph
from p4fabric.topology import Topology
from p4fabric.units import SizeBytes, TimeNs

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload

CONGA_LEAVES, CONGA_UPLINKS = 256, 16
DETAIL_PORTS = 32

_Time = Annotated[TimeNs, Field(ge=1000)]
_Wait = Annotated[TimeNs, Field(ge=1, le=60 * 10**9)]
_Depth = Annotated[SizeBytes, Field(ge=1, le=2**31)]


class _Kind(NamedTuple):
    keys: tuple[str, ...] = ()
    terms: Terms = Terms()


_BY_PACKET = dict.fromkeys(
    (PACKET_ORDER, BURST_PATH, FLOW_PATH), "this chooses a path for each packet"
)
_BY_FLOWLET = {FLOW_PATH: "this moves a flow to another path whenever it pauses"}
_KINDS = {
    "ecmp": _Kind(),
    "wcmp": _Kind(),
    "flowlet": _Kind(("gap", "weighted"), Terms(breaks=_BY_FLOWLET)),
    "conga": _Kind(
        ("gap", "tau", "aging", "levels"),
        Terms(
            needs={HOSTS_ON_LEAVES: "CONGA chooses among the uplinks of a host's own switch"},
            breaks={**_BY_FLOWLET, SOURCE_MAC: "CONGA keeps its tag in the source MAC"},
        ),
    ),
    "scatter": _Kind(("weighted",), Terms(breaks=_BY_PACKET)),
    "detail": _Kind(
        ("busy", "full"),
        Terms(
            needs={CHOICE_OF_QUEUE: "DeTail watches one for each priority"},
            breaks={**_BY_PACKET, ONE_QUEUE: "DeTail has a queue for each priority"},
        ),
    ),
    "presto": _Kind(
        ("flowcell", "reorder_buffer", "least_wait", "longest_wait"),
        Terms(
            needs={TCP_FLOWS: "Presto spreads no others, as receivers put only TCP back in order"},
            breaks={
                **dict.fromkeys((BURST_PATH, FLOW_PATH), "this moves a flow at each flowcell"),
                SOURCE_MAC: "Presto keeps a flowcell's number in the source MAC",
                DESTINATION_MAC: "Presto keeps its label in the destination MAC",
            },
        ),
    ),
}


class LoadBalancerSettings(Feature):
    """Times that are None follow from the links' rates."""

    kind: str = "wcmp"
    weighted: StrictBool = False
    gap: _Time | None = None  # T_fl
    tau: _Time | None = None
    aging: _Time | None = None
    levels: Annotated[int, Field(ge=2, le=16, strict=True)] = 8  # 2^Q
    busy: _Depth = 16_000
    full: _Depth = 64_000
    flowcell: Annotated[SizeBytes, Field(ge=1000, le=2**24)] = 65_536
    reorder_buffer: StrictBool = True
    least_wait: _Wait | None = None
    longest_wait: _Wait | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_kind(cls, value: object) -> object:
        return {"kind": value} if isinstance(value, str) else value

    @field_validator("*")
    @classmethod
    def _check_key(cls, value: Any, info: ValidationInfo) -> Any:
        if info.field_name == "kind":
            if value not in _KINDS:
                raise ValueError(f"there is no load balancer {value!r}; use {', '.join(_KINDS)}")
        elif (kind := info.data.get("kind")) and info.field_name not in _KINDS[kind].keys:
            keys = ", ".join(_KINDS[kind].keys) or "none"
            raise ValueError(f"{kind} has no such setting; it takes {keys}")
        return value

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.full < self.busy:
            raise ValueError("`full` must not be below `busy`")
        if self.least_wait and self.longest_wait and self.longest_wait < self.least_wait:
            raise ValueError("`longest_wait` must not be below `least_wait`")
        return self

    def terms(self) -> Terms:
        return _KINDS[self.kind].terms

    def check(self, topology: Topology) -> None:
        graph = switch_graph(topology)
        if self.kind == "conga":
            leaves = {topology.uplink(host.name).peer for host in topology.hosts}
            if len(leaves) > CONGA_LEAVES:
                raise ValueError(f"CONGA's tag names {CONGA_LEAVES} leaves, not {len(leaves)}")
            _check_ports({leaf: len(graph[leaf]) for leaf in leaves}, CONGA_UPLINKS, "CONGA")
        elif self.kind == "detail":
            _check_ports({name: len(graph[name]) for name in graph}, DETAIL_PORTS, "DeTail")
        elif self.kind == "presto":
            from p4fabric.balancing.spanning_trees import check_size

            check_size(graph, leaf_prefixes(topology))

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.balancing import BALANCERS

        return [BALANCERS[self.kind](self, topology)] if self.kind in BALANCERS else []


def _check_ports(counts: dict[str, int], most: int, user: str) -> None:
    for switch, count in sorted(counts.items()):
        if count > most:
            raise ValueError(f"{switch} has {count} links to switches, and {user} takes {most}")
