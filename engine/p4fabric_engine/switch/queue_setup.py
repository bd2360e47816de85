"""The control plane's side of the traffic manager: how each port serves its queues."""

from collections.abc import Mapping, Sequence

from p4fabric_engine.native.kernels import EntryPoint
from p4fabric_engine.native.records import Array
from p4fabric_engine.network.link import ps_per_byte
from p4fabric_engine.switch.port_scheduler import QUEUES_PER_PORT, PortScheduler
from p4fabric_engine.switch.queueing import plan_departure
from p4fabric_engine.switch.records import Datapath, SwitchPort
from p4fabric_engine.switch.switch import Switch

# The queues of a ring, or a quantum in bytes for each queue that shares by round robin.
QueueLevel = Sequence[int] | Mapping[int, int]


class QueueSetup:
    def __init__(self, switch: Switch) -> None:
        self._switch = switch
        self._schedulers: dict[int, Array[PortScheduler]] = {}

    def arrange(self, port: int, levels: Sequence[QueueLevel]) -> None:
        """The first level is served first. Queues left out follow, the highest number first.

        A ring stays rotated as it was, and shapers stay too.
        """
        named = [queue for level in levels for queue in level]
        if not all(levels) or len(named) != len({*named} & {*range(QUEUES_PER_PORT)}):
            raise ValueError(f"levels hold queues from 0 to {QUEUES_PER_PORT - 1}, each only once")
        quanta = {q: level[q] for level in levels if isinstance(level, Mapping) for q in level}
        if min(quanta.values(), default=1) < 1:
            raise ValueError("a quantum is at least 1 byte")
        if port not in self._schedulers:
            self._schedulers[port] = Array.allocate(PortScheduler, 1)
        scheduler, columns = self._schedulers[port][0], self._schedulers[port].values["levels"][0]
        rest = [[queue] for queue in reversed(range(QUEUES_PER_PORT)) if queue not in named]
        masks = [sum(1 << queue for queue in level) for level in (*levels, *rest)]
        columns["queues"][: len(masks)] = masks
        columns["is_ring"] = True
        columns["is_ring"][: len(levels)] = [not isinstance(level, Mapping) for level in levels]
        scheduler.shared = sum(1 << queue for queue in quanta)
        for queue, quantum_bytes in quanta.items():
            service = scheduler.services[queue]
            service.quantum_bytes, service.credit_bytes = quantum_bytes, 0
        self._switch.ports[port].queues.scheduler = scheduler

    def rotate(self, port: int, first_queue: int) -> None:
        self._scheduler(port, first_queue).first_queue = first_queue

    def resume(self, port: int, now_ps: int) -> None:
        """Every queue that the program has paused."""
        self._switch.ports[port].queues.held = 0
        _plan_departure(self._switch.datapath, self._switch.ports[port], now_ps)

    def shape(
        self, port: int, queue: int, rate_bps: float | None, burst_bytes: int, now_ps: int
    ) -> None:
        """After a rest, the queue may send `burst_bytes` and one packet at once. None lifts it."""
        if burst_bytes < 0 or (rate_bps is not None and rate_bps <= 0):
            raise ValueError("a shaper's rate is positive, and its burst is not negative")
        scheduler = self._scheduler(port, queue)
        service = scheduler.services[queue]
        service.ps_per_byte = ps_per_byte(rate_bps) if rate_bps else 0
        service.burst_ps = round(burst_bytes * service.ps_per_byte)
        service.eligible_ps = now_ps - service.burst_ps
        scheduler.shaped = scheduler.shaped & ~(1 << queue) | bool(rate_bps) << queue
        self._switch.ports[port].queues.shaped = scheduler.shaped
        _plan_departure(self._switch.datapath, self._switch.ports[port], now_ps)

    def _scheduler(self, port: int, queue: int) -> PortScheduler:
        if not 0 <= queue < QUEUES_PER_PORT:
            raise ValueError(f"queues are numbered from 0 to {QUEUES_PER_PORT - 1}")
        if port not in self._schedulers:
            self.arrange(port, [])
        return self._schedulers[port][0]


@EntryPoint
def _plan_departure(switch: Datapath, port: SwitchPort, now_ps: int) -> None:
    plan_departure(switch, port, now_ps)
