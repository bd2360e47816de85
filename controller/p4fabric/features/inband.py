"""In-band network telemetry's settings."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from p4fabric.features.feature import Epoch, Feature, NamedNode, hosts_in
from p4fabric.features.guarantees import AGREED_CLOCKS, Guarantee
from p4fabric.flow_match import FlowMatch
from p4fabric.inband.instructions import STACK_WORDS, Instruction, hop_words
from p4fabric.topology import Topology
from p4fabric.units import SizeBytes, TimeNs

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload


def _has_node(instructions: tuple[Instruction, ...]) -> tuple[Instruction, ...]:
    if "node" not in instructions:
        raise ValueError("add node, without which a hop belongs to no switch")
    return instructions


_Instructions = Annotated[tuple[Instruction, ...], AfterValidator(_has_node)]
_Matches = Annotated[tuple[FlowMatch, ...], Field(max_length=512)]
_Count = Annotated[int, Field(ge=1, strict=True)]


class IntSettings(Feature):
    watch: _Matches = (FlowMatch(),)
    ignore: _Matches = ()  # comes before `watch`
    instructions: _Instructions = ("node", "ports", "latency", "queue")
    max_hops: _Count | None = None  # that may add to the stack
    mtu: Annotated[SizeBytes, Field(ge=68, le=65_535)] | None = None
    period: Epoch | None = None  # in which the same news is reported once
    latency_step: Annotated[TimeNs, Field(ge=1)] | None = None  # lower latencies are all alike
    burst: Annotated[SizeBytes, Field(ge=1)] | None = None  # the queue at which one begins
    budget: Annotated[_Count, Field(le=10_000)] = 256  # reports, for each switch, stream and period
    max_reports: _Count = 1_000_000  # that the tables keep

    @property
    def hops_that_fit(self) -> int:
        return STACK_WORDS // hop_words(self.instructions)

    @model_validator(mode="after")
    def _check_stack_fits(self) -> Self:
        if (self.max_hops or 0) > self.hops_that_fit:
            raise ValueError(
                f"max_hops is {self.max_hops}, and a switch parses {self.hops_that_fit} hops "
                "with these instructions"
            )
        return self

    def named_nodes(self) -> Iterator[NamedNode]:
        yield from hosts_in(self.watch, "watch")
        yield from hosts_in(self.ignore, "ignore")

    def given(self, provided: Collection[Guarantee]) -> Self:
        """Once clocks agree, timestamps give one-way delays."""
        if AGREED_CLOCKS not in provided or {"instructions", "max_hops"} & self.model_fields_set:
            return self
        return self.model_copy(update={"instructions": (*self.instructions, "ingress_time")})

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.inband import Int

        return [Int(self)]
