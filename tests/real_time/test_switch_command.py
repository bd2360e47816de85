"""`p4fabric switch`, as a process."""

import asyncio
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import finsy
import grpc
import pytest
from finsy.proto import p4r, p4r_grpc, rpc_code
from scapy.utils import rdpcap

from p4fabric.grpc_channel import GrpcChannel
from p4fabric_lab.commands.switch import main
from p4fabric_lab.commands.switch.options import parse_options
from p4fabric_lab.commands.switch.shaping import shaped_rates_bps
from support.command import P4FABRIC, started
from support.namespace import add_veth, ip, private_network
from support.p4runtime import CONFIG, Op, probe
from support.servers import identity
from support.waiting import PATIENCE_S

SERVICES = str(Path(__file__).parents[1] / "programs" / "compiled" / "services.json")
ANY_PORT = ("--", "--grpc-server-addr", "localhost:0")
ETH_P_ALL = 3


@contextmanager
def switch(*arguments):
    """Yields the process, and its address."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started(P4FABRIC, "switch", *map(str, arguments), **pipes) as process:
        line = process.stdout.readline()
        assert line.startswith("Server listening on "), process.stderr.read()
        yield process, line.split()[-1]


def reply_to_a_punt(address):
    async def ask():
        channel = GrpcChannel(address, device_id=7, timeout_s=PATIENCE_S)
        await channel.set_pipeline(CONFIG)
        await channel.send(p4r.StreamMessageRequest(packet={"payload": probe(Op.PUNT)}))
        try:
            return await channel.receive()
        finally:
            await channel.close()

    return asyncio.run(ask())


def test_it_serves_on_loopback_until_it_is_told_to_stop():
    with switch("--no-p4", "--device-id", 7, *ANY_PORT, "--cpu-port", 510) as (process, address):
        assert address.startswith("127.0.0.1:")
        assert reply_to_a_punt(address).packet.payload == probe(Op.PUNT, result=0)
        process.send_signal(signal.SIGTERM)
        assert (process.wait(PATIENCE_S), process.stderr.read()) == (0, "")


def test_finsy_s_own_client_drives_it():
    async def drive(address):
        program = Path(SERVICES)
        options = finsy.SwitchOptions(p4info=program.with_suffix(".txtpb"), p4blob=program)
        async with finsy.Switch("s1", address, options) as client:
            await client.delete_all()
            await client.insert([finsy.P4MulticastGroupEntry(1, replicas=[2, 3])])
            with pytest.raises(finsy.P4ClientError, match="ALREADY_EXISTS"):
                await client.insert([finsy.P4MulticastGroupEntry(1, replicas=[4])])
            return [group async for group in client.read(finsy.P4MulticastGroupEntry())]

    with switch("--no-p4", "--device-id", 1, *ANY_PORT) as (_, address):
        (group,) = asyncio.run(drive(address))
    assert tuple(group.replicas) == (2, 3)


def test_without_a_cpu_port_a_packet_out_is_refused():
    with switch("--no-p4", "--device-id", 7, *ANY_PORT) as (_, address):
        assert reply_to_a_punt(address).error.canonical_code == rpc_code.FAILED_PRECONDITION


def test_the_p4_tutorials_command_line_is_understood():
    line = (
        "-i 1@s1-eth1 -i 2@s1-eth2 --pcap pcaps --nanolog ipc:///log.ipc --device-id 3 basic.json "
        "--log-console --thrift-port 9090 -- --grpc-server-addr [::]:50051 --cpu-port 510 "
        "--priority-queues 8"
    )
    options = parse_options(line.split())
    assert options.interfaces == {1: "s1-eth1", 2: "s1-eth2"}
    assert (options.program, options.pcap_dir) == (Path("basic.json"), Path("pcaps"))
    assert (options.host, options.grpc_port, options.device_id) == ("::", 50051, 3)
    assert (options.cpu_port, options.queue_count) == (510, 8)
    assert options.ignored == ["--log-console", "--thrift-port", "--nanolog"]


def test_the_defaults_are_bmv2_s_but_for_the_host():
    options = parse_options(["--no-p4", "--pcap", "--"])
    assert (options.host, options.grpc_port, options.device_id) == ("127.0.0.1", 9559, 0)
    assert (options.pcap_dir, options.cpu_port, options.queue_count) == (Path(), None, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "--no-p4"),
        ("missing.json", "missing.json: No such file"),
        (__file__, "test_switch_command.py: this is not BMv2 JSON"),
        ("--no-p4 -i eth0", "like 1@eth0"),
        ("--no-p4 -i 511@x", "from 0 to 510"),
        ("--no-p4 -i 1@x -i 1@y", "port 1 is already x"),
        ("--no-p4 -i 1@x -i 2@x", "x is already another port"),
        ("--no-p4 -i 9@x -- --cpu-port 9", "already the CPU's"),
        ("--no-p4 -i 1@no-such-veth", "-i 1@no-such-veth: "),
        ("--no-p4 --port-rate 1@1Mbps", "port 1 has no interface"),
        ("--no-p4 -i 1@x --port-rate 1@5", "has no unit"),
        ("--no-p4 -- --priority-queues 0", "from 1 to 32"),
        ("--no-p4 -- --grpc-server-addr 50051", "like 127.0.0.1:9559"),
        ("--no-p4 -- --drop-port 5", "511"),
        ("--no-p4 -- --load-modules=x.so", "--load-modules is not supported"),
        ("--no-p4 -- --grpc-server-cert x.pem", "TLS needs all of"),
        ("--no-p4 --cpu", "unrecognized arguments: --cpu"),
    ],
)
def test_bad_input_exits_2_with_its_cause(arguments, message, capsys):
    with pytest.raises(SystemExit) as caught:
        main(arguments.split())
    assert caught.value.code == 2
    assert message in capsys.readouterr().err


def test_a_port_in_use_is_bad_input_and_no_capture_is_begun(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(SystemExit, match="2"):
        main([
            *("--no-p4", "--pcap", str(tmp_path / "pcaps")),
            *("--grpc-server-addr", f"127.0.0.1:{other.getsockname()[1]}"),
        ])  # fmt: skip
    assert "Address already in use" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl, to make a certificate")
def test_with_client_authentication_only_a_known_client_is_served(tmp_path):
    certificate, key = identity(tmp_path, "switch", "IP:127.0.0.1")
    tls = ["--grpc-server-ssl", "--grpc-server-cert", certificate, "--grpc-server-key", key]
    tls += ["--grpc-server-with-client-auth", "--grpc-server-cacert", certificate]

    def version(address, *identity):
        credentials = grpc.ssl_channel_credentials(certificate.read_bytes(), *identity)
        with grpc.secure_channel(address, credentials, [("grpc.enable_http_proxy", 0)]) as channel:
            stub = p4r_grpc.P4RuntimeStub(channel)
            return stub.Capabilities(p4r.CapabilitiesRequest(), PATIENCE_S).p4runtime_api_version

    with switch("--no-p4", *ANY_PORT, *tls) as (_, address):
        assert version(address, key.read_bytes(), certificate.read_bytes()).startswith("1.")
        with pytest.raises(grpc.RpcError):
            version(address)


@pytest.fixture
def cables():
    """Sockets at the far ends of the interfaces sw1 and sw2."""
    with private_network():
        ip("link set lo up")
        ends = [socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) for _ in range(2)]
        for number, end in enumerate(ends, 1):
            add_veth(f"sw{number}", f"end{number}")
            end.bind((f"end{number}", ETH_P_ALL))
            end.settimeout(PATIENCE_S)
        with ends[0], ends[1]:
            yield ends


def test_a_program_runs_from_the_start_at_its_port_s_rate_and_is_captured(cables, tmp_path):
    arguments = ["-i", "1@sw1", "-i", "2@sw2", "--port-rate", "2@1Mbps", "--pcap", tmp_path]
    sent, answered = (probe(Op.PREFIX, result=r).ljust(1250, b"\0") for r in (0, 0xFF))
    with switch(*arguments, SERVICES, *ANY_PORT) as (process, _):
        began_s = time.time()
        for _ in range(5):
            cables[0].send(sent)
        assert [cables[1].recv(2000) for _ in range(5)] == [answered] * 5
        process.terminate()
        assert process.wait(PATIENCE_S) == 0
    captured = {path.name: rdpcap(str(path)) for path in tmp_path.iterdir()}
    assert {name: list(map(bytes, frames)) for name, frames in captured.items()} == {
        "sw1_in.pcap": [sent] * 5,
        "sw1_out.pcap": [],
        "sw2_in.pcap": [],
        "sw2_out.pcap": [answered] * 5,
    }
    times_s = [float(frame.time) for frame in captured["sw2_out.pcap"]]
    assert times_s[4] - times_s[0] >= 4 * 0.00999  # 10,000 bits each
    assert began_s - 1 < times_s[0] < time.time() + 1


def test_a_frame_that_the_switch_could_not_send_is_told_of(cables):
    ip("link set sw2 mtu 500")
    with switch("-i", "1@sw1", "-i", "2@sw2", SERVICES, *ANY_PORT) as (process, _):
        cables[0].send(bytes(1000))
        assert process.stderr.readline().startswith("warning: 1 frames on sw2 not sent")


@pytest.mark.skipif(not shutil.which("tc"), reason="needs tc")
def test_a_port_takes_the_rate_that_tc_gives_its_interface(cables):
    for command in (
        "qdisc add dev sw1 root handle 5: htb default 1",
        "class add dev sw1 parent 5: classid 5:1 htb rate 0.5Mbit",
        "qdisc add dev sw2 root tbf rate 20Mbit burst 15000 latency 1ms",
    ):
        subprocess.run(["tc", *command.split()], check=True)
    assert shaped_rates_bps({1: "sw1", 2: "sw2", 3: "end1"}) == {1: 500_000, 2: 20_000_000}
