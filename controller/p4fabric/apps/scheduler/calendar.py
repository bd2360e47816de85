"""A switch's calendar: its shape and its units, from the settings, the topology and the target."""

from dataclasses import dataclass
from typing import Literal

from p4fabric.connection import Capabilities, QueueAbilities, QueueLayout, RequestRefusedError
from p4fabric.features.feature import FRAME_BYTES, JUMBO_FRAME_BYTES
from p4fabric.features.scheduler import SchedulerSettings
from p4fabric.topology import Topology

DAYS = 2**16  # after which a day's number wraps
MONTH_DAYS = 8
MONTH_QUEUES = range(8, 16)

_ALL_QUEUES, _URGENT_QUEUE, _BACKGROUND_QUEUE = 32, 7, 0
# A report, a call and its answer, and the packet that reopens queues.
_ROTATION_LATENCIES = 4
# Where ingress sees no depths, a relay's marker never rests, and a tick only replaces a lost one.
_SPARE_MARKER_NS = 10_000_000

Pace = Literal["logical", "hierarchical", "physical", "polled", "still"]


@dataclass(frozen=True)
class Calendar:
    pace: Pace
    queues: int
    group_days: int  # whose queues are reused together
    by_controller: bool
    by_pauses: bool
    sees_depths: bool
    quantum_bytes: int  # BpR
    day_ns: int  # dT
    fastest_bps: int

    @property
    def first_queue(self) -> int:
        return 0 if self.queues == _ALL_QUEUES else _ALL_QUEUES // 2

    @property
    def days(self) -> int:
        """That have a queue at any time."""
        return MONTH_DAYS * len(MONTH_QUEUES) if self.pace == "hierarchical" else self.queues

    @property
    def reach_days(self) -> int:
        """How far past the head a flow may queue. The rest is for days that are being drained."""
        if self.pace == "polled":
            return self.group_days  # or what is past the tail would pile up in it, as one long day
        return self.days - (MONTH_DAYS if self.pace == "hierarchical" else 1)

    def queue_of(self, day: int) -> int:
        return self.first_queue + day % self.queues

    def group_of(self, day: int) -> int:
        return day % self.queues // self.group_days

    @property
    def layout(self) -> QueueLayout:
        ring = tuple(map(self.queue_of, range(self.queues)))
        groups = tuple(ring[n : n + self.group_days] for n in range(0, len(ring), self.group_days))
        if self.queues == _ALL_QUEUES:
            return QueueLayout(groups=groups)
        months = MONTH_QUEUES if self.pace == "hierarchical" else ()
        return QueueLayout((_URGENT_QUEUE, *months), groups, (_BACKGROUND_QUEUE,))


def flight_bytes(topology: Topology) -> float:
    """What the fastest host sends in a round trip to a host that is as far from it as any."""
    start = max((topology.uplink(host.name) for host in topology.hosts), key=lambda p: p.rate_bps)
    reached_ns = {start.node: 0.0}
    nodes = [start.node]
    for node in nodes:
        for port in topology.ports[node].values():
            if port.peer not in reached_ns:
                hop_ns = 2 * port.delay_ns + FRAME_BYTES * 8e9 / port.rate_bps
                reached_ns[port.peer] = reached_ns[node] + hop_ns
                nodes.append(port.peer)
    return max(reached_ns.values()) * start.rate_bps / 8e9


def plan_calendar(
    settings: SchedulerSettings,
    abilities: QueueAbilities,
    capabilities: Capabilities,
    *,
    fastest_bps: int,
    window_bytes: float,
) -> Calendar:
    """Raises `RequestRefusedError` if the target's queues cannot do what the settings ask."""
    if not abilities.obeys_data_plane and (
        settings.needs_data_plane
        or settings.rotation == "data_plane"
        or (settings.rotation == "pauses" and not abilities.pauses)
    ):
        raise RequestRefusedError("P4 can neither rotate nor pause this target's queues")
    queues = settings.queues or min(16, 1 << abilities.priorities.bit_length() - 1)
    if queues > abilities.priorities:
        raise RequestRefusedError(
            f"this target keeps at most {abilities.priorities} queues in order"
        )
    pace = _pace(settings, abilities)
    best = "data_plane" if abilities.obeys_data_plane else "controller"
    rotation = settings.rotation or ("pauses" if abilities.pauses else best)
    by_controller = rotation in ("controller", "two_groups")
    in_halves = pace in ("polled", "hierarchical") or settings.rotation == "two_groups"

    # A window of one round trip fills half the ring, where marks begin.
    quantum_bytes = max(
        settings.largest_frame, JUMBO_FRAME_BYTES / (queues - 2), window_bytes / (queues // 2)
    )
    day_ns = float(settings.day_ns)
    if by_controller:
        # At line rate, a quarter of the ring lasts while the controller reopens queues.
        least_ns = _ROTATION_LATENCIES * capabilities.control_latency_ns / (queues // 4)
        day_ns = max(day_ns, least_ns)
        quantum_bytes = max(quantum_bytes, least_ns * fastest_bps / 8e9)
    if rotation == "pauses" and not abilities.obeys_data_plane:
        day_ns = _SPARE_MARKER_NS
    return Calendar(
        pace=pace,
        queues=queues,
        group_days=queues // 2 if in_halves else 1,
        by_controller=by_controller,
        by_pauses=rotation == "pauses",
        sees_depths=abilities.obeys_data_plane,
        quantum_bytes=settings.quantum or round(quantum_bytes),
        day_ns=settings.day or round(day_ns),
        fastest_bps=fastest_bps,
    )


def _pace(settings: SchedulerSettings, abilities: QueueAbilities) -> Pace:
    if settings.kind == "leaky_bucket":
        return "physical"
    if settings.kinds == {"shortest_first"}:
        return "still"
    if not abilities.precedes_egress:
        return "polled"
    return "hierarchical" if settings.hierarchical else "logical"
