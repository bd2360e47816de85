"""A private network namespace for the calling thread, which goes away with all that is in it."""

import ctypes
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

CLONE_NEWNET = 0x40000000


@contextmanager
def private_network():
    if not shutil.which("ip"):
        pytest.skip("needs iproute2")
    libc, former = ctypes.CDLL(None), os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    try:
        if libc.unshare(CLONE_NEWNET):
            pytest.skip("needs root, to make a network namespace")
        try:
            ipv6 = Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")
            if ipv6.exists():
                ipv6.write_text("1")
            yield
        finally:
            assert libc.setns(former, CLONE_NEWNET) == 0
    finally:
        os.close(former)


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def add_veth(one, other):
    ip(f"link add {one} type veth peer name {other}")
    ip(f"link set {one} up")
    ip(f"link set {other} up")
