"""The controller's way to a simulated switch: calls in process, each of which takes its time."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar

from finsy.proto import p4r, rpc_code

from p4fabric.connection import Backlogs, Capabilities, RequestRefusedError, SwitchUnreachableError
from p4fabric.updates import write_request
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.network.network import Network
from p4fabric_engine.p4runtime.errors import RpcError
from p4fabric_engine.p4runtime.service import P4RuntimeService
from p4fabric_engine.switch.backlogs import backlogs
from p4fabric_engine.switch.switch import Switch
from p4fabric_lab.targets.engine_queues import EngineQueues

T = TypeVar("T")

_DEVICE_ID = 1
_ELECTION_ID = p4r.Uint128(low=1)
_TIMEOUT_LATENCIES = 40


class SimulatedConnection:
    """Both `Channel` and `Driver`. While `is_cut`, nothing passes either way."""

    _last_push = p4r.SetForwardingPipelineConfigRequest()

    def __init__(self, network: Network, switch: Switch, latency_ns: int) -> None:
        self._network, self._switch = network, switch
        self._latency_s = latency_ns / 1e9
        self.is_cut = False
        self.capabilities = Capabilities(
            clock_tick_ns=switch.settings.clock_tick_ns,
            queue_unit=switch.settings.queue_unit,
            buffer_bytes=switch.settings.buffer_bytes,
            queue_limit_bytes=switch.settings.queue_limit_bytes,
            reads_registers=True,
            control_latency_ns=latency_ns,
        )
        self.queues = EngineQueues(network, switch, self._call)
        self._received = asyncio.Queue[p4r.StreamMessageResponse | None]()  # None ends a stream
        self._service = P4RuntimeService(network, switch, _DEVICE_ID)
        self._open_stream()

    def _open_stream(self) -> None:
        self._stream = self._service.open_stream(self._deliver)
        bid = p4r.MasterArbitrationUpdate(device_id=_DEVICE_ID, election_id=_ELECTION_ID)
        self._stream.send(p4r.StreamMessageRequest(arbitration=bid))

    def restart(self) -> None:
        self._service.restart()
        self._received.put_nowait(None)
        self._open_stream()

    async def set_pipeline(self, config: p4r.ForwardingPipelineConfig) -> None:
        # A request holds a copy of the program, so a fabric's switches share one.
        request = SimulatedConnection._last_push
        if not config.HasField("cookie") or request.config.cookie != config.cookie:
            request = SimulatedConnection._last_push = p4r.SetForwardingPipelineConfigRequest(
                device_id=_DEVICE_ID,
                election_id=_ELECTION_ID,
                action=p4r.SetForwardingPipelineConfigRequest.VERIFY_AND_COMMIT,
                config=config,
            )
        await self._call(lambda: self._service.set_pipeline(request))

    async def runs(self, config: p4r.ForwardingPipelineConfig) -> bool:
        request = p4r.GetForwardingPipelineConfigRequest(
            device_id=_DEVICE_ID, response_type=p4r.GetForwardingPipelineConfigRequest.COOKIE_ONLY
        )
        held = await self._call(lambda: self._service.get_pipeline(request))
        return held.config.cookie == config.cookie

    async def write(self, updates: Sequence[p4r.Update]) -> None:
        await self._call(lambda: self.write_at_once(updates))

    def write_at_once(self, updates: Sequence[p4r.Update]) -> None:
        """Also how a fault gets into a switch, behind the controller's back."""
        self._service.write(write_request(_DEVICE_ID, _ELECTION_ID, updates))

    async def read(self, entities: Sequence[p4r.Entity]) -> list[p4r.Entity]:
        request = p4r.ReadRequest(device_id=_DEVICE_ID, entities=entities)
        return await self._call(lambda: self._service.read(request))

    async def send(self, message: p4r.StreamMessageRequest) -> None:
        self._post(lambda: None if self.is_cut else self._stream.send(message))

    async def receive(self) -> p4r.StreamMessageResponse:
        if (message := await self._received.get()) is None:
            raise SwitchUnreachableError(f"{self._switch.name} closed the stream")
        return message

    async def generate(self, packets: Sequence[bytes], period_ns: int, stream: str = "") -> None:
        period_ps, network = period_ns * PS_PER_NS, self._network
        await self._call(lambda: self._switch.generate(packets, period_ps, network.now_ps, stream))

    async def read_backlogs(self) -> Backlogs:
        return await self._call(lambda: backlogs(self._switch))

    def _deliver(self, message: p4r.StreamMessageResponse) -> None:
        """The network has already delayed it."""
        if not self.is_cut:
            self._received.put_nowait(message)

    def _post(self, arrival: Callable[[], None]) -> None:
        """Messages keep their order, as virtual timers that are due together do."""
        asyncio.get_running_loop().call_later(self._latency_s, arrival)

    async def _call(self, request: Callable[[], T]) -> T:
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[T] = loop.create_future()
        answered = asyncio.Event()

        def arrive() -> None:
            delay_s = self._latency_s * (_TIMEOUT_LATENCIES if self.is_cut else 1)
            loop.call_later(delay_s, answered.set)
            try:
                answer.set_result(self._serve(request))
            except Exception as error:
                answer.set_exception(error)

        self._post(arrive)
        try:
            await answered.wait()
            return answer.result()
        finally:
            # Nobody will ask for the failure of a call that was abandoned.
            answer.add_done_callback(asyncio.Future.exception)

    def _serve(self, request: Callable[[], T]) -> T:
        if self.is_cut:
            raise SwitchUnreachableError(f"{self._switch.name} does not answer")
        try:
            return request()
        except RpcError as error:
            if error.canonical_code == rpc_code.FAILED_PRECONDITION:
                raise SwitchUnreachableError(f"{self._switch.name} has restarted") from None
            failed = {i: update for i, update in enumerate(error.updates) if update.canonical_code}
            raise RequestRefusedError(f"{self._switch.name}: {error.message}", failed) from None
