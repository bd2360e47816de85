"""The settings of the feature that finds heavy hitters, port scans and NTP amplification."""

from typing import TYPE_CHECKING, Annotated, Literal, get_args

from pydantic import Field

from p4fabric.features.feature import Feature
from p4fabric.topology import Topology
from p4fabric.units import RateBps, TimeNs

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload

Kind = Literal["heavy_hitter", "port_scan", "ntp_amplification"]
KINDS: tuple[Kind, ...] = get_args(Kind)  # numbered from 1, as in p4src/headers.p4


class DetectionSettings(Feature):
    kinds: Annotated[tuple[Kind, ...], Field(min_length=1)] = KINDS
    window: Annotated[TimeNs, Field(ge=100_000, le=10**9)] | None = None
    heavy_rate: Annotated[RateBps, Field(ge=1000, le=10**13)] | None = None
    scan_ports: Annotated[int, Field(ge=2, le=50_000, strict=True)] = 50
    ntp_sources: Annotated[int, Field(ge=2, le=10**6, strict=True)] = 6

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.detection import Detection

        return [Detection(self)]
