"""The settings of Blink, which reroutes in the data plane when TCP's flows stall."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field

from p4fabric.blink.prefixes import WatchedPrefix, watched_prefixes
from p4fabric.features.feature import Feature, NamedNode
from p4fabric.features.guarantees import FLOW_PATH, TCP_FLOWS, Terms
from p4fabric.topology import Topology
from p4fabric.units import TimeNs

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload


class BlinkSettings(Feature):
    """`timeout` is the hosts' least retransmission time-out: Linux's, unless a run knows better."""

    timeout: Annotated[TimeNs, Field(ge=10_000, le=60 * 10**9)] = 200_000_000
    hold: Annotated[TimeNs, Field(ge=10_000, le=86_400 * 10**9)] | None = None
    least_flows: Annotated[int, Field(ge=1, le=64, strict=True)] = 4
    prefixes: Literal["hosts", "leaves"] | None = None
    destinations: Annotated[tuple[str, ...], Field(min_length=1)] | None = None

    def watched(self, topology: Topology) -> dict[str, list[WatchedPrefix]]:
        if self.prefixes:
            return watched_prefixes(topology, self.destinations, by_host=self.prefixes == "hosts")
        try:
            return watched_prefixes(topology, self.destinations, by_host=True)
        except ValueError:
            return watched_prefixes(topology, self.destinations, by_host=False)

    def named_nodes(self) -> Iterator[NamedNode]:
        for index, name in enumerate(self.destinations or ()):
            yield NamedNode("host", name, ("destinations", index))

    def for_timeout(self, timeout_ns: int) -> Self:
        is_given = "timeout" in self.model_fields_set
        return self if is_given else self.model_copy(update={"timeout": timeout_ns})

    def check(self, topology: Topology) -> None:
        if not self.watched(topology):
            raise ValueError("no switch has a second equal-cost next hop to reroute to")

    def terms(self) -> Terms:
        return Terms(
            needs={
                FLOW_PATH: "it blames a flow's retransmissions on the next hop that the flow takes",
                TCP_FLOWS: "it reads TCP's sequence numbers",
            }
        )

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.blink import Blink

        return [Blink(self, topology)]
