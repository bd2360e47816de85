"""A PTF test that is the primary P4Runtime client of a switch, for any program."""

import asyncio
import threading
import time
from collections.abc import Coroutine
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, SupportsBytes, TypeVar

from finsy.proto import p4r
from ptf.base_tests import BaseTest
from ptf.testutils import test_param_get

import ptf
from p4fabric.entries import Entry
from p4fabric.grpc_channel import GrpcChannel
from p4fabric.p4runtime import Client
from p4fabric.pipeline import Pipeline

T = TypeVar("T")

# Only a test that is failing waits this long.
PATIENCE_S = 30.0
_CALL_PATIENCE_S = 300.0  # on first use, the engine compiles itself and the program


@cache
def _background_loop() -> asyncio.AbstractEventLoop:
    """Streams are served here while a test waits for packets."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


class _TappedChannel(GrpcChannel):
    """Keeps a copy of each packet-in and digest, whoever receives it."""

    def __init__(self, address: str, device_id: int) -> None:
        # Each test outbids the last, whose stream the switch may still hold open.
        super().__init__(address, device_id, election_id=time.time_ns(), timeout_s=_CALL_PATIENCE_S)
        self.packets: SimpleQueue[p4r.PacketIn] = SimpleQueue()
        self.digests: SimpleQueue[p4r.DigestList] = SimpleQueue()

    async def receive(self) -> p4r.StreamMessageResponse:
        message = await super().receive()
        if message.HasField("packet"):
            self.packets.put(message.packet)
        elif message.HasField("digest"):
            self.digests.put(message.digest)
        return message


async def _connect() -> _TappedChannel:
    address = test_param_get("grpc_address", "127.0.0.1:9559")
    return _TappedChannel(address, test_param_get("device_id", 0))


class P4RuntimeTest(BaseTest):
    """It finds the switch by the test parameters `grpc_address` and `device_id`.

    Begin with `load`, which also wipes what earlier tests left on the switch.
    """

    client: Client

    def setUp(self) -> None:
        super().setUp()
        self.dataplane = ptf.dataplane_instance
        self.dataplane.flush()
        self.channel = self.call(_connect())
        self.addCleanup(lambda: self.call(self.channel.close()))
        # Closing this stops whoever reads the stream, which can have only one reader.
        self._reader = self.enterContext(ExitStack())

    def call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """The outcome of a call of `client`, `channel` or the controller."""
        future = asyncio.run_coroutine_threadsafe(coroutine, _background_loop())
        return future.result(_CALL_PATIENCE_S)

    def _reconnect(self) -> None:
        """Stopping the reader ends the stream, whose election id the switch may still hold."""
        self._reader.close()
        self.call(self.channel.close())
        self.channel = self.call(_connect())

    def load(self, p4info: str | Path, bmv2_json: str | Path) -> None:
        self._reconnect()
        self.client = Client(self.channel, Pipeline(Path(p4info), Path(bmv2_json)))
        self.call(self.client.push_pipeline())

        async def listen() -> None:
            while True:
                await self.client.receive()

        self._reader.callback(asyncio.run_coroutine_threadsafe(listen(), _background_loop()).cancel)

    def insert(self, *entries: Entry) -> None:
        self.call(self.client.write([("INSERT", entry) for entry in entries]))

    def modify(self, *entries: Entry) -> None:
        self.call(self.client.write([("MODIFY", entry) for entry in entries]))

    def delete(self, *entries: Entry) -> None:
        self.call(self.client.write([("DELETE", entry) for entry in entries]))

    def counted_packets(self, counter: str, index: int) -> int:
        return self.call(self.client.read_counter(counter, [index]))[index]

    def send_packet_out(self, frame: SupportsBytes | bytes, *metadata: int) -> None:
        """`metadata` has the values of the `packet_out` header's fields, in order."""
        packet = p4r.PacketOut(payload=bytes(frame))
        for metadata_id, value in enumerate(metadata, 1):
            size = (value.bit_length() + 7) // 8 or 1
            packet.metadata.add(metadata_id=metadata_id, value=value.to_bytes(size))
        self.call(self.channel.send(p4r.StreamMessageRequest(packet=packet)))

    def next_packet_in(self) -> p4r.PacketIn:
        return _next(self.channel.packets, "packet-in")

    def next_digest(self) -> p4r.DigestList:
        return _next(self.channel.digests, "digest")


def _next(queue: SimpleQueue[T], kind: str) -> T:
    try:
        return queue.get(timeout=PATIENCE_S)
    except Empty:
        raise AssertionError(f"no {kind} came in {PATIENCE_S:g} s") from None
