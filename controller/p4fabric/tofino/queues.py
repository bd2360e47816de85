"""The traffic manager: each port's queues, their order and their rates."""

from collections.abc import Collection, Mapping, Sequence

from p4fabric.connection import QueueAbilities, QueueLayout, RequestRefusedError
from p4fabric.tofino.bf_runtime import BfRuntime, Change, Fields
from p4fabric.tofino.bundle import Manifest
from p4fabric.tofino.chips import pipe_of

PRIORITIES = 8
_MAX_WEIGHT = 1023
_GROUP_PORTS, _PORT_QUEUES = 8, 16  # on Tofino 2
# A calendar's ring, and the queues that p4src/tna/scheduler_shell.p4 puts in its place.
_RING = {16: 1, 17: 2, 18: 3, 19: 4}


class Queues:
    """Until they are arranged otherwise, the queue of the higher number is served first."""

    def __init__(self, switch: BfRuntime, manifest: Manifest, ports: Collection[int]) -> None:
        self._switch, self._ports = switch, ports
        self._tables = f"tf{manifest.generation}.tm"
        self._layout = QueueLayout()
        self._keys: dict[int, list[Fields]] = {}  # by port, then by the queue's number in P4
        self.abilities = QueueAbilities(
            len(_RING),
            obeys_data_plane=False,
            precedes_egress=True,
            pauses="pauses" in manifest.features,
        )

    async def reset(self) -> None:
        """Queues belong to a group of ports, and which a port has depends on its speed."""
        for port in self._ports:
            (found,) = await self._switch.read(
                f"{self._tables}.port.cfg",
                [{"dev_port": port.to_bytes(4)}],
                ("pg_id", "egress_qid_queues"),
                pipe=pipe_of(port),
            )
            group = found["pg_id"][0].to_bytes(1)
            queues = found["egress_qid_queues"]
            self._keys[port] = [{"pg_id": group, "pg_queue": q.to_bytes(1)} for q in queues]
            await self._order(port, range(PRIORITIES)[::-1])

    async def arrange(self, layout: QueueLayout) -> None:
        self._layout = layout
        for port in self._ports:
            await self.lead_with(port, 0)
            if self.abilities.pauses:
                await self._allow_pauses(port)

    async def lead_with(self, port: int, group: int) -> None:
        layout = self._layout
        groups = layout.groups[group:] + layout.groups[:group]
        ring = [_RING[queue] for each in groups for queue in each]
        await self._order(port, [*layout.above, *ring, *layout.below])

    async def share(self, port: int, quanta_bytes: Mapping[int, int]) -> None:
        largest = max(quanta_bytes.values())
        weights = {q: max(1, _MAX_WEIGHT * size // largest) for q, size in quanta_bytes.items()}
        data: dict[int, Fields] = {
            queue: {"max_priority": "0", "dwrr_weight": weight.to_bytes(2)}
            for queue, weight in weights.items()
        }
        await self._set(port, "sched_cfg", data)

    async def shape(self, port: int, queue: int, rate_bps: int | None, burst_bytes: int) -> None:
        if rate_bps is not None:
            limits: Fields = {
                "unit": "BPS",  # which is kilobits a second
                "provisioning": "MIN_ERROR",
                "max_rate": (rate_bps // 1000).to_bytes(4),
                "max_burst_size": burst_bytes.to_bytes(4),
            }
            await self._set(port, "sched_shaping", {queue: limits})
        await self._set(port, "sched_cfg", {queue: {"max_rate_enable": rate_bps is not None}})

    async def _allow_pauses(self, port: int) -> None:
        """The program names a queue by its place in the group, which it takes to be the usual."""
        first = port % _GROUP_PORTS * _PORT_QUEUES
        if any(self._keys[port][q]["pg_queue"] != bytes([first + q]) for q in _RING.values()):
            raise RequestRefusedError(f"port {port}'s queues do not start at its group's {first}")
        await self._switch.write(
            Change.MODIFY,
            f"{self._tables}.pipe.sched_cfg",
            ({}, {"advanced_flow_control_enable": True}),
            pipe=pipe_of(port),
        )
        mode: Fields = {"advanced_flow_control": "XOFF"}
        await self._set(port, "sched_cfg", dict.fromkeys(_RING.values(), mode))

    async def _order(self, port: int, queues: Sequence[int]) -> None:
        """From the first, so that a queue that moves up ties only with one that is empty."""
        ranks = zip(queues, reversed(range(PRIORITIES)), strict=False)
        await self._set(port, "sched_cfg", {q: {"max_priority": str(rank)} for q, rank in ranks})

    async def _set(self, port: int, table: str, data: Mapping[int, Fields]) -> None:
        keys = self._keys[port]
        if shared := [queue for queue in data if keys.index(keys[queue]) != queue]:
            raise RequestRefusedError(f"port {port} has too few queues to have a queue {shared[0]}")
        rows = [(keys[queue], fields) for queue, fields in data.items()]
        name = f"{self._tables}.queue.{table}"
        await self._switch.write(Change.MODIFY, name, *rows, pipe=pipe_of(port))
