"""P4Runtime's calls for one switch. Each is done when it returns, and refuses by `RpcError`."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

from finsy.proto import p4r

from p4fabric_engine.network.network import Network
from p4fabric_engine.p4runtime.arbitration import Arbiter, Client, Deliver
from p4fabric_engine.p4runtime.errors import (
    RpcError,
    denied,
    failed_precondition,
    invalid,
    unimplemented,
)
from p4fabric_engine.p4runtime.pipelines import Pipelines
from p4fabric_engine.switch.switch import Switch


class Stream:
    """One client's `StreamChannel`."""

    def __init__(
        self, arbiter: Arbiter, serve: Callable[[p4r.StreamMessageRequest], None], deliver: Deliver
    ) -> None:
        self._arbiter, self._serve = arbiter, serve
        self._client = Client(deliver)
        self._is_open = True

    def send(self, request: p4r.StreamMessageRequest) -> None:
        """A bad arbitration update ends the stream and raises. Other errors come as messages."""
        if not self._is_open:
            raise failed_precondition("the stream is closed")
        is_arbitration = request.HasField("arbitration")
        try:
            if is_arbitration:
                self._arbiter.update(self._client, request.arbitration)
            elif self._client.is_primary:
                self._serve(request)
            else:
                raise denied("only the primary may send this")
        except RpcError as error:
            if is_arbitration:
                self.close()
                raise
            self._client.deliver(_stream_error(request, error))

    def close(self) -> None:
        self._is_open = False
        self._arbiter.leave(self._client)


class P4RuntimeService:
    """It takes over the switch's digests, and the packets that leave by its CPU port."""

    def __init__(
        self, network: Network, switch: Switch, device_id: int = 1, *, has_packet_io: bool = True
    ) -> None:
        self._has_packet_io = has_packet_io
        self.network, self._switch, self.device_id = network, switch, device_id
        self._boot()
        self._on_other_packet = switch.on_packet
        switch.on_packet, switch.on_digest = self._on_packet, self._on_digest

    def set_pipeline(self, request: p4r.SetForwardingPipelineConfigRequest) -> None:
        self._arbiter.check_primary(request)
        self._pipelines.set(request)

    def get_pipeline(
        self, request: p4r.GetForwardingPipelineConfigRequest
    ) -> p4r.GetForwardingPipelineConfigResponse:
        self._arbiter.check_device(request.device_id)
        return self._pipelines.get(request.response_type)

    def write(self, request: p4r.WriteRequest) -> None:
        self._arbiter.check_primary(request)
        if request.atomicity != p4r.WriteRequest.CONTINUE_ON_ERROR:
            raise unimplemented("a batch cannot be rolled back: use CONTINUE_ON_ERROR")
        self._pipelines.write(request.updates)

    def read(self, request: p4r.ReadRequest) -> list[p4r.Entity]:
        self._arbiter.check_device(request.device_id)
        return self._pipelines.addressed.read(request.entities)

    def open_stream(self, deliver: Deliver, on_restart: Callable[[], object] = bool) -> Stream:
        stream = Stream(self._arbiter, self._serve, deliver)
        self._streams[stream] = on_restart
        return stream

    def restart(self) -> None:
        """As after a loss of power, it has no program, no state and no client."""
        self._pipelines.close()
        self._switch.unload()
        streams = dict(self._streams)
        self._boot()
        for stream, on_restart in streams.items():
            stream.close()
            on_restart()

    def _boot(self) -> None:
        self._streams = WeakKeyDictionary[Stream, Callable[[], object]]()
        self._arbiter = Arbiter(self.device_id, self._on_new_primary)
        self._pipelines = Pipelines(self.network, self._switch, self._arbiter.notify_primaries)

    def _serve(self, request: p4r.StreamMessageRequest) -> None:
        kind, state = request.WhichOneof("update"), self._pipelines.running
        if kind is None:
            raise invalid("the message is empty")
        if kind == "other":
            raise unimplemented("this switch has no stream messages of its own")
        if not state:
            raise failed_precondition("no pipeline is running")
        if kind == "packet":
            if not self._has_packet_io:
                raise failed_precondition("the switch has no CPU port: start it with --cpu-port")
            frame = state.schema.packet_out.wrap(request.packet)
            self.network.inject(self._switch, self._switch.settings.cpu_port, frame)
        else:
            state.digests.acknowledge(request.digest_ack)

    def _on_packet(self, port: int, frame: bytes) -> None:
        if port != self._switch.settings.cpu_port or not self._has_packet_io:
            self._on_other_packet(port, frame)
        elif state := self._pipelines.running:
            message = state.schema.packet_in.unwrap(frame)
            if message is not None:
                self._arbiter.notify_primaries(message)

    def _on_digest(self, name: str, values: tuple[int, ...]) -> None:
        if state := self._pipelines.running:
            state.digests.add(name, values)

    def _on_new_primary(self) -> None:
        if state := self._pipelines.running:
            state.digests.release_all()


def _stream_error(request: p4r.StreamMessageRequest, error: RpcError) -> p4r.StreamMessageResponse:
    report = p4r.StreamError(canonical_code=error.canonical_code, message=error.message)
    if request.HasField("packet"):
        report.packet_out.packet_out.CopyFrom(request.packet)
    elif request.HasField("digest_ack"):
        report.digest_list_ack.digest_list_ack.CopyFrom(request.digest_ack)
    else:
        report.other.other.CopyFrom(request.other)
    return p4r.StreamMessageResponse(error=report)
