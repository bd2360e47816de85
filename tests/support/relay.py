"""A gRPC server between a daemon and a switch, which watches its calls and can spoil them."""

import asyncio
import random
from collections import Counter
from contextlib import asynccontextmanager

import grpc
from finsy.proto import p4r

from p4fabric.pipeline import fabric_pipeline

SERVICE = "/p4.v1.P4Runtime/"
FAILURES = [grpc.StatusCode[name] for name in ("UNAVAILABLE", "INTERNAL", "DEADLINE_EXCEEDED")]
OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_metadata_size", 2**20),
    ("grpc.max_reconnect_backoff_ms", 100),
]


class Relay(grpc.GenericRpcHandler):
    """`written` counts updates by the last two words of their table's name, and pipelines."""

    def __init__(self, channel):
        self._channel, self._random = channel, random.Random(1)
        self.written, self.failed = Counter(), 0
        self.failure_rate = 0
        self.is_moving = asyncio.Event()
        self.is_moving.set()
        self._outboxes = []

    def service(self, details):
        name = details.method.removeprefix(SERVICE)
        if name == "StreamChannel":
            return grpc.stream_stream_rpc_method_handler(self._stream)

        async def call(request, context):
            """Half of the failures come after the call has taken effect."""
            await self.is_moving.wait()
            await self._perhaps_fail(context)
            self._note(name, request)
            async with self._passing_errors(context):
                answers = [
                    each async for each in self._channel.unary_stream(details.method)(request)
                ]
            await self._perhaps_fail(context)
            for answer in answers:
                await context.write(answer)

        return grpc.unary_stream_rpc_method_handler(call)

    def inject(self, message):
        for outbox in self._outboxes:
            outbox.put_nowait(message.SerializeToString())

    async def entries(self, device_id):
        """Read from the switch itself."""
        request = p4r.ReadRequest(device_id=device_id, entities=[p4r.Entity(table_entry={})])
        call = self._channel.unary_stream(SERVICE + "Read")(request.SerializeToString())
        try:
            answers = [p4r.ReadResponse.FromString(each) async for each in call]
        except grpc.aio.AioRpcError:
            return set()
        return {entity.SerializeToString() for answer in answers for entity in answer.entities}

    def _note(self, name, request):
        self.written["pipeline"] += name == "SetForwardingPipelineConfig"
        for update in p4r.WriteRequest.FromString(request).updates if name == "Write" else ():
            if table := fabric_pipeline().tables.get(update.entity.table_entry.table_id):
                self.written[".".join(table.preamble.name.split(".")[-2:])] += 1

    async def _perhaps_fail(self, context):
        if self._random.random() < self.failure_rate / 2:
            self.failed += 1
            await context.abort(self._random.choice(FAILURES), "spoilt")

    @asynccontextmanager
    async def _passing_errors(self, context):
        try:
            yield
        except grpc.aio.AioRpcError as error:
            await context.abort(error.code(), error.details(), tuple(error.trailing_metadata()))

    async def _stream(self, requests, context):
        await self._perhaps_fail(context)
        upstream = self._channel.stream_stream(SERVICE + "StreamChannel")(requests)
        outbox = asyncio.Queue()

        async def pump():
            try:
                async for message in upstream:
                    outbox.put_nowait(message)
            except grpc.aio.AioRpcError:
                pass
            finally:
                outbox.put_nowait(None)

        pumping = asyncio.create_task(pump())
        self._outboxes.append(outbox)
        try:
            while (message := await outbox.get()) is not None:
                await context.write(message)
        finally:
            self._outboxes.remove(outbox)
            upstream.cancel()
            pumping.cancel()


async def relay_all(switches, stack):
    """The relays by switch, and the config's `switches` that lead through them."""
    relays, relayed = {}, {}
    for name, switch in switches.items():
        channel = grpc.aio.insecure_channel(switch["address"], OPTIONS)
        relays[name] = Relay(await stack.enter_async_context(channel))
        server = grpc.aio.server(handlers=[relays[name]])
        relayed[name] = {
            **switch,
            "address": f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}",
        }
        await server.start()
        stack.push_async_callback(server.stop, None)
    return relays, relayed
