"""Controllers that share switches, and mutual TLS: against the engine's gRPC server and BMv2's."""

import asyncio
import shutil
import subprocess
from contextlib import AsyncExitStack
from unittest.mock import AsyncMock

import pytest
from finsy.proto import p4r

from p4fabric.channels import election as election_module
from p4fabric.channels.elected_channel import Endpoint, Tls
from p4fabric.channels.election import Election
from p4fabric.connection import SwitchUnreachableError
from p4fabric.grpc_channel import GrpcChannel
from p4fabric.pipeline import fabric_pipeline
from support.command import SCRIPTS, started
from support.processes import stopped
from support.servers import free_port, identity
from support.waiting import until

BMV2 = "simple_switch_grpc"
ENGINE = SCRIPTS / "p4fabric_switch_grpc"
LEASE_S = 0.2
pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")


@pytest.fixture(scope="module", params=["engine", "bmv2"])
def endpoint(request, tmp_path_factory):
    """Makes an `Endpoint` of one switch, from whom it trusts and who it claims to be."""
    program = ENGINE if request.param == "engine" else BMV2
    if not shutil.which(program):
        pytest.skip(f"needs {BMV2}")
    folder, address = tmp_path_factory.mktemp("tls"), f"127.0.0.1:{free_port()}"
    files = {name: identity(folder, name) for name in ("switch", "controller", "stranger")}
    command = [program, "--no-p4", "--device-id", "1", "--thrift-port", str(free_port())]
    command += ["--notifications-addr", f"ipc://{folder}/notifications"] * (program == BMV2)
    command += ["--", "--grpc-server-addr", address, "--grpc-server-ssl"]
    command += ["--grpc-server-cert", files["switch"][0], "--grpc-server-key", files["switch"][1]]
    command += ["--grpc-server-with-client-auth", "--grpc-server-cacert", files["controller"][0]]

    def make(trusted="switch", claimed="controller"):
        own = [path.read_bytes() for path in files[claimed]] if claimed else []
        return Endpoint(address, 1, Tls(files[trusted][0].read_bytes(), *own), "switch")

    async def await_start():
        async with AsyncExitStack() as stack:
            _, channel = await candidate(stack, make())
            await until(lambda: channel.is_connected)

    with started(*command, stdout=subprocess.DEVNULL, cwd=folder) as make.process:
        asyncio.run(await_start())
        yield make


@pytest.fixture(autouse=True)
def _hurry(monkeypatch):
    monkeypatch.setattr(election_module, "_BEAT_S", 0.02)


async def candidate(stack, endpoint):
    election = Election()
    stack.push_async_callback(election.close)
    await election.connect([endpoint], timeout_s=300)
    return election, election.channels[endpoint]


@pytest.mark.parametrize(
    "wrong", [{"claimed": None}, {"claimed": "stranger"}, {"trusted": "stranger"}], ids=str
)
def test_neither_side_talks_to_one_that_it_does_not_trust(endpoint, wrong):
    async def scenario():
        async with AsyncExitStack() as stack:
            _, channel = await candidate(stack, endpoint(**wrong))
            await until(lambda: channel.failure)
            assert not channel.is_connected

    asyncio.run(scenario())


def test_a_standby_waits_while_the_lease_is_held_and_takes_over_from_a_primary_that_hangs(
    endpoint, monkeypatch
):
    async def scenario():
        async with AsyncExitStack() as stack:
            first, firsts = await candidate(stack, endpoint())
            await first.win(lambda: LEASE_S)
            await until(lambda: firsts.is_primary)
            holding = asyncio.create_task(first.lose())
            second, seconds = await candidate(stack, endpoint())
            waiting = asyncio.create_task(second.win(lambda: LEASE_S))
            assert not (await asyncio.wait([holding, waiting], timeout=2 * LEASE_S))[0]
            # A switch that is held up says nothing of the primary.
            with stopped(endpoint.process.pid):
                await asyncio.sleep(2 * LEASE_S)
            assert not second.is_primary
            holding.cancel()  # its stream stays open, as a frozen process's would
            await waiting
            await first.lose()
            await until(lambda: seconds.is_primary)
            assert not firsts.is_primary
            assert not await seconds.runs(fabric_pipeline().config)
            # Or both would store what the counters gained while the first was frozen.
            with monkeypatch.context() as patch:
                patch.setattr(GrpcChannel, "read", AsyncMock(return_value=[]))
                assert await seconds.read([]) == []
                with pytest.raises(SwitchUnreachableError):
                    await firsts.read([])
            # With an endless lease, only the end of the stream can let the first back.
            waiting = asyncio.create_task(first.win(lambda: 1e9))
            await second.close()
            await waiting
            await until(lambda: firsts.is_primary)

    asyncio.run(scenario())


def test_a_primary_that_was_replaced_alive_waits_two_leases_before_it_takes_over_again(endpoint):
    async def scenario():
        async with AsyncExitStack() as stack:
            first, firsts = await candidate(stack, endpoint())
            await first.win(lambda: LEASE_S)
            await until(lambda: firsts.is_primary)
            second, _ = await candidate(stack, endpoint())
            await second.win(lambda: LEASE_S)
            await first.lose()
            waiting = asyncio.create_task(first.win(lambda: LEASE_S))
            assert not (await asyncio.wait([waiting], timeout=1.9 * LEASE_S))[0]
            await waiting

    asyncio.run(scenario())


def test_of_two_that_start_together_one_stands_down(endpoint):
    async def scenario():
        async with AsyncExitStack() as stack:
            pairs = [await candidate(stack, endpoint()) for _ in range(2)]

            async def stand(election):
                while True:
                    await election.win(lambda: 1e9)
                    await election.lose()

            for election, _ in pairs:
                stack.callback(asyncio.create_task(stand(election)).cancel)
            await until(
                lambda: (
                    sorted((e.is_primary, c.is_primary) for e, c in pairs)
                    == [(False, False), (True, True)]
                )
            )

    asyncio.run(scenario())


def test_a_reload_keeps_the_stream_though_it_cancels_a_sender_and_changes_the_timeout(endpoint):
    async def scenario():
        async with AsyncExitStack() as stack:
            election, channel = await candidate(stack, endpoint())
            await election.win(lambda: 1e9)
            await until(lambda: channel.is_primary)
            for turns in range(1, 6):
                sending = asyncio.create_task(channel.send(p4r.StreamMessageRequest(digest_ack={})))
                for _ in range(turns):
                    await asyncio.sleep(0)
                sending.cancel()
                await channel.bid()
            await election.connect([endpoint()], timeout_s=301)
            assert channel.is_primary
            assert (channel.counts["disconnections"], channel.timeout_s) == (0, 301)

    asyncio.run(scenario())
