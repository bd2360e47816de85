import asyncio
from contextlib import asynccontextmanager

import grpc
import pytest
from finsy.proto import p4r, p4r_grpc, rpc_code, rpc_status

from p4fabric.connection import RequestRefusedError, SwitchUnreachableError
from p4fabric.grpc_channel import GrpcChannel

DEVICE, PRIMARY = 7, 5
PACKET = p4r.StreamMessageRequest(packet=p4r.PacketOut(payload=b"hello"))


class Service(p4r_grpc.P4RuntimeServicer):
    """Echoes packets, answers a read in parts, and refuses to delete."""

    async def StreamChannel(self, requests, context):  # noqa: N802
        async for request in requests:
            response = p4r.StreamMessageResponse()
            if request.HasField("arbitration"):
                wins = request.arbitration.election_id.low == PRIMARY
                response.arbitration.status.code = rpc_code.OK if wins else rpc_code.ALREADY_EXISTS
            else:
                response.packet.payload = request.packet.payload
            yield response

    async def Read(self, request, context):  # noqa: N802
        for entity in request.entities:
            yield p4r.ReadResponse(entities=[entity])

    async def Write(self, request, context):  # noqa: N802
        assert (request.device_id, request.election_id.low) == (DEVICE, PRIMARY)
        status = rpc_status.Status(code=rpc_code.UNKNOWN)
        for update in request.updates:
            code = rpc_code.NOT_FOUND if update.type == p4r.Update.DELETE else rpc_code.OK
            status.details.add().Pack(p4r.Error(canonical_code=code))
        details = (("grpc-status-details-bin", status.SerializeToString()),)
        await context.abort(grpc.StatusCode.UNKNOWN, "some failed", details)


@asynccontextmanager
async def connected(election_id=PRIMARY):
    server = grpc.aio.server()
    p4r_grpc.add_P4RuntimeServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    channel = GrpcChannel(f"127.0.0.1:{port}", DEVICE, election_id=election_id)
    try:
        yield server, channel
    finally:
        await channel.close()
        await server.stop(None)


def test_reads_and_the_stream_carry_everything():
    async def scenario():
        async with connected() as (_, channel):
            entities = [p4r.Entity(table_entry=p4r.TableEntry(table_id=n)) for n in (1, 2, 3)]
            assert await channel.read(entities) == entities
            echo, *_ = await asyncio.gather(channel.receive(), *map(channel.send, [PACKET] * 3))
            assert echo.packet.payload == b"hello"

    asyncio.run(scenario())


def test_a_task_that_is_cancelled_as_it_sends_leaves_the_stream_to_the_others():
    async def scenario():
        async with connected() as (_, channel):
            await channel.send(PACKET)
            await channel.receive()
            listening = asyncio.create_task(channel.receive())
            sending = asyncio.create_task(channel.send(PACKET))
            await asyncio.sleep(0)
            sending.cancel()
            await channel.send(PACKET)
            assert (await listening).packet.payload == b"hello"

    asyncio.run(scenario())


def test_a_failed_batch_says_which_updates_failed():
    async def scenario():
        async with connected() as (_, channel):
            await channel.write([p4r.Update(type=kind) for kind in ("INSERT", "DELETE", "MODIFY")])

    with pytest.raises(RequestRefusedError) as refusal:
        asyncio.run(scenario())
    assert refusal.value.updates == {1: p4r.Error(canonical_code=rpc_code.NOT_FOUND)}


def test_a_client_that_loses_the_election_is_told():
    async def scenario():
        async with connected(election_id=1) as (_, channel):
            await channel.send(PACKET)

    with pytest.raises(RequestRefusedError, match="another primary"):
        asyncio.run(scenario())


def test_a_server_that_goes_away_is_unreachable():
    async def scenario():
        async with connected() as (server, channel):
            await channel.send(PACKET)
            await channel.receive()
            waiting = asyncio.create_task(channel.receive())
            await asyncio.sleep(0)
            await server.stop(None)
            return await asyncio.gather(waiting, channel.read([]), return_exceptions=True)

    assert [type(outcome) for outcome in asyncio.run(scenario())] == [SwitchUnreachableError] * 2
