"""FlowRadar's settings."""

import socket
from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from p4fabric.features.feature import Epoch, Feature, RowCells
from p4fabric.features.guarantees import FLOW_PATH, NAMED_LOSSES, Guarantee, Terms
from p4fabric.topology import Topology

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload

_IPFIX_PORT = 4739
MAX_FLOWS = 100_000  # that a switch's registers decode alone


def collector_address(text: str) -> tuple[socket.AddressFamily, tuple[Any, ...]]:
    """HOST or HOST:PORT, resolved. An IPv6 address goes in brackets."""
    parts = urlsplit(f"//{text}")
    if not parts.hostname or parts.netloc != text or "@" in text or parts.port == 0:
        raise ValueError(f"{text!r} is not a collector's address; write it like 127.0.0.1:4739")
    try:
        found = socket.getaddrinfo(
            parts.hostname, parts.port or _IPFIX_PORT, type=socket.SOCK_DGRAM
        )
    except socket.gaierror as error:
        raise ValueError(f"cannot find the host {parts.hostname!r}: {error.strerror}") from None
    family, *_, address = found[0]
    return family, address


def _resolves(text: str) -> str:
    collector_address(text)
    return text


class FlowRadarSettings(Feature):
    survives_second_pass = True

    epoch: Epoch | None = None
    flows: Annotated[int, Field(ge=1, le=MAX_FLOWS)] | None = None  # at one switch in one epoch
    cells: RowCells | None = None  # in each row of each switch's counting table
    ipfix: Annotated[str, AfterValidator(_resolves)] | None = None  # a collector, over UDP
    # Whether black holes and lossy loops are findings. By default, unless another finds them.
    loss_findings: bool | None = None

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        if self.flows and self.cells:
            raise ValueError("give `flows` or `cells`, not both: the one follows from the other")
        return self

    def given(self, provided: Collection[Guarantee]) -> Self:
        if NAMED_LOSSES in provided and self.loss_findings is None:
            return self.model_copy(update={"loss_findings": False})
        return self

    def terms(self) -> Terms:
        why = "it places losses by comparing a flow's counts along its path; loss_radar does not"
        return Terms(needs={FLOW_PATH: why})

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.flow_radar import FlowRadar

        return [FlowRadar(self, workload)]
