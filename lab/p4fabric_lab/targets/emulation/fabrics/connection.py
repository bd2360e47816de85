"""The controller's way to an emulated switch: gRPC, which a fault can cut."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from finsy.proto import p4r

from p4fabric.connection import (
    Backlogs,
    Capabilities,
    QueueControl,
    QueueShaping,
    SwitchUnreachableError,
)
from p4fabric.grpc_channel import GrpcChannel

_ELECTION_ID = 1
# A first run compiles while switches wait for their answers to be heard.
_TIMEOUT_REAL_S = 120.0


@dataclass(frozen=True)
class FixedFunctions:
    """What a target does without the controller's channel."""

    capabilities: Capabilities
    generate: Callable[[Sequence[bytes], int, str], Awaitable[None]]
    write: Callable[[p4r.WriteRequest], object]
    restart: Callable[[], None]
    read_backlogs: Callable[[], Awaitable[Backlogs]] | None = None
    queues: QueueControl | None = None
    shaping: QueueShaping | None = None


class EmulatedConnection(GrpcChannel):
    """`Channel`, `Driver` and `Backdoor`. While `is_cut`, nothing passes either way."""

    def __init__(self, name: str, address: str, device_id: int, fixed: FixedFunctions) -> None:
        super().__init__(address, device_id, election_id=_ELECTION_ID, timeout_s=_TIMEOUT_REAL_S)
        self._name, self._fixed = name, fixed
        self.capabilities = fixed.capabilities
        self.read_backlogs = fixed.read_backlogs
        self.queues, self.shaping = fixed.queues, fixed.shaping
        self.is_cut = False

    async def runs(self, config: p4r.ForwardingPipelineConfig) -> bool:
        self._check_reachable()
        return await super().runs(config)

    async def write(self, updates: Sequence[p4r.Update]) -> None:
        self._check_reachable()
        await super().write(updates)

    async def read(self, entities: Sequence[p4r.Entity]) -> list[p4r.Entity]:
        self._check_reachable()
        return await super().read(entities)

    async def send(self, message: p4r.StreamMessageRequest) -> None:
        self._check_reachable()
        await super().send(message)

    async def receive(self) -> p4r.StreamMessageResponse:
        while True:
            message = await super().receive()
            if not self.is_cut:
                return message

    async def generate(self, packets: Sequence[bytes], period_ns: int, stream: str = "") -> None:
        self._check_reachable()
        await self._fixed.generate(packets, period_ns, stream)

    def restart(self) -> None:
        self._fixed.restart()

    def write_at_once(self, updates: Sequence[p4r.Update]) -> None:
        self._fixed.write(
            p4r.WriteRequest(
                device_id=self._device_id, election_id=self._election_id, updates=updates
            )
        )

    def _check_reachable(self) -> None:
        if self.is_cut:
            raise SwitchUnreachableError(f"{self._name} does not answer")
