import asyncio
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from p4fabric.connection import RequestRefusedError, SwitchUnreachableError
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.ticker.client import generate
from p4fabric_lab.ticker.process import ticker_process
from p4fabric_lab.ticker.server import run_tickers
from support.namespace import add_veth, ip, private_network

ETHERTYPE = 0x88B6
PERIOD_NS = 5_000_000
CONTROLLER = """
import asyncio, os, sys
from p4fabric_lab.ticker.client import generate
asyncio.run(generate(sys.argv[1], [bytes.fromhex(sys.argv[2])], 5_000_000))
os.kill(os.getpid(), 9)
"""


def frame(mark):
    return (bytes(12) + ETHERTYPE.to_bytes(2)).ljust(60, mark)


def heard(count):
    """The next frames to arrive, from now on."""
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as port:
        port.bind(("switch", ETHERTYPE))
        port.settimeout(60)
        return [port.recv(100) for _ in range(count)]


@pytest.fixture
def address(tmp_path):
    with private_network():
        add_veth("switch", "ticker")
        with ticker_process({"ticker": f"{tmp_path}/s"}):
            yield f"{tmp_path}/s"


def test_ticks_outlive_a_killed_controller_and_a_remade_interface(address):
    killed = subprocess.run([sys.executable, "-c", CONTROLLER, address, frame(b"a").hex()])
    assert killed.returncode == -signal.SIGKILL
    assert heard(5) == [frame(b"a")] * 5
    ip("link delete switch")
    add_veth("switch", "ticker")
    assert heard(2) == [frame(b"a")] * 2


def test_a_stream_replaces_only_its_namesake_and_a_bad_request_changes_nothing(address):
    for mark, name in ((b"a", "one"), (b"b", "two"), (b"c", "one")):
        asyncio.run(generate(address, [frame(mark)], PERIOD_NS, name))
    with pytest.raises(RequestRefusedError, match="period_ns"):
        asyncio.run(generate(address, [frame(b"d")], 0, "two"))
    assert set(heard(10)) == {frame(b"b"), frame(b"c")}
    assert Path(address).stat().st_mode & 0o007 == 0
    with pytest.raises(BadInputError, match="in use"):
        run_tickers([f"ticker={address}"])


def test_a_missing_ticker_is_an_unreachable_switch(tmp_path):
    with pytest.raises(SwitchUnreachableError, match="ticker"):
        asyncio.run(generate(f"{tmp_path}/none", [frame(b"a")], PERIOD_NS))


@pytest.mark.parametrize(("binding", "cause"), [("lo", "expected"), ("none=s", "no interface")])
def test_a_bad_binding_is_refused(binding, cause):
    with pytest.raises(BadInputError, match=cause):
        run_tickers([binding])
