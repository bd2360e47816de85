import asyncio
import functools
import socket
from contextlib import asynccontextmanager
from unittest import mock

import grpc
import pytest
from finsy.proto import p4r, p4r_grpc, rpc_code

from p4fabric.connection import RequestRefusedError
from p4fabric.grpc_channel import GrpcChannel
from p4fabric_engine.p4runtime import grpc_server
from p4fabric_engine.p4runtime.grpc_server import GrpcServer
from p4fabric_engine.p4runtime.service import P4RuntimeService
from support.bench import Bench
from support.p4runtime import CONFIG, INSERT, Op, answer, entity, entry, exact, probe
from support.waiting import until


def on_a_loop(test):
    @functools.wraps(test)
    def run(*arguments, **keywords):
        asyncio.run(asyncio.wait_for(test(*arguments, **keywords), 60))

    return run


@asynccontextmanager
async def two_devices():
    benches = {7: Bench(), 8: Bench()}
    services = [P4RuntimeService(b.network, b.switch, key) for key, b in benches.items()]
    async with GrpcServer(services) as server, grpc.aio.insecure_channel(server.address) as channel:
        yield server, p4r_grpc.P4RuntimeStub(channel), benches


@asynccontextmanager
async def primary(server, device_id):
    channel = GrpcChannel(server.address, device_id)
    await channel.set_pipeline(CONFIG)
    yield channel
    await channel.close()


def insert(key):
    added = entry("by_exact", exact(key), exact(key, 2), action=answer(key))
    return p4r.Update(type=INSERT, entity=entity(added))


def bid(device_id, election_id):
    update = {"device_id": device_id, "election_id": {"low": election_id}}
    return p4r.StreamMessageRequest(arbitration=update)


@on_a_loop
async def test_devices_at_one_address_keep_their_own_entries():
    async with two_devices() as (server, stub, _), primary(server, 7) as a, primary(server, 8) as b:
        assert server.address.startswith("127.0.0.1:")
        version = (await stub.Capabilities(p4r.CapabilitiesRequest())).p4runtime_api_version
        assert version.startswith("1.4.")
        await a.write([insert(1)])
        query = [entity(entry("by_exact"))]
        assert (await a.read(query), await b.read(query)) == ([insert(1).entity], [])


@on_a_loop
async def test_a_failed_batch_says_which_update_failed():
    async with two_devices() as (server, _, _), primary(server, 7) as channel:
        with pytest.raises(RequestRefusedError) as caught:
            await channel.write([insert(1), insert(1), insert(2)])
        codes = {index: error.canonical_code for index, error in caught.value.updates.items()}
        assert codes == {1: rpc_code.ALREADY_EXISTS}


@on_a_loop
async def test_a_long_read_comes_in_chunks_and_then_tells_what_failed(monkeypatch):
    monkeypatch.setattr(grpc_server, "_READ_CHUNK_BYTES", insert(1).entity.ByteSize())
    async with two_devices() as (server, stub, _), primary(server, 7) as channel:
        await channel.write([insert(1), insert(2)])
        queries = [entity(entry("by_exact")), p4r.Entity()]
        call = stub.Read(p4r.ReadRequest(device_id=7, entities=queries))
        for key in (1, 2):
            assert list((await call.read()).entities) == [insert(key).entity]
        assert await call.code() == grpc.StatusCode.UNKNOWN


@pytest.mark.parametrize(
    ("first", "code"),
    [(bid(9, 1), "NOT_FOUND"), (p4r.StreamMessageRequest(packet={}), "FAILED_PRECONDITION")],
)
@on_a_loop
async def test_a_stream_must_begin_with_a_bid_for_a_device(first, code):
    async with two_devices() as (_, stub, _):
        assert (await stub.StreamChannel(iter([first])).code()).name == code


@pytest.mark.parametrize("is_polite", [True, False])
@on_a_loop
async def test_a_backup_hears_when_the_primary_leaves(is_polite):
    async with two_devices() as (_, stub, _):
        first, second = stub.StreamChannel(), stub.StreamChannel()
        for stream, election_id in ((first, 2), (second, 1)):
            await stream.write(bid(7, election_id))
            await stream.read()
        if is_polite:
            await first.done_writing()
            assert await first.code() == grpc.StatusCode.OK
        else:
            first.cancel()
        assert (await second.read()).arbitration.status.code == rpc_code.NOT_FOUND


@on_a_loop
async def test_what_a_slow_client_loses_is_counted_and_the_rest_comes_in_order(monkeypatch):
    monkeypatch.setattr(grpc_server, "MAX_WAITING_BYTES", 2000)
    async with two_devices() as (server, _, benches), primary(server, 7) as channel:
        for number in range(50):
            benches[7].send(probe(Op.PUNT, number))
        assert 0 < server.dropped_messages < 50
        for number in range(50 - server.dropped_messages):
            assert (await channel.receive()).packet.payload == probe(Op.PUNT, number)


@on_a_loop
async def test_a_port_in_use_is_never_shared():
    other = socket.create_server(("127.0.0.1", 0), reuse_port=True)
    with other, pytest.raises(OSError, match="in use"):
        await GrpcServer([], port=other.getsockname()[1]).__aenter__()


@on_a_loop
async def test_a_server_that_has_stopped_leaves_no_call_running():
    """gRPC prints a traceback for each one that the end of the loop has to cancel."""
    bench = Bench()
    service = P4RuntimeService(bench.network, bench.switch, 7)
    calls = []

    async def slow_to_end(self, request, context):
        calls.append(asyncio.current_task())
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.1)

    with mock.patch.object(grpc_server._Servicer, "Capabilities", slow_to_end):
        async with GrpcServer([service]) as server:
            channel = grpc.aio.insecure_channel(server.address)
            call = p4r_grpc.P4RuntimeStub(channel).Capabilities(p4r.CapabilitiesRequest())
            await until(lambda: calls)
    assert calls[0].done()
    assert await call.code() != grpc.StatusCode.OK
    await channel.close()
