"""Settings of the calling thread's network namespace.

A fabric has hundreds of interfaces, so none of these starts a process for each.
"""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from p4fabric_lab.errors import RunError

_CLONE_NEWNET = 0x40000000
_SIOCETHTOOL = 0x8946
# The commands that set each, in linux/ethtool.h.
_OFFLOADS = {"rx": 0x15, "tx": 0x17, "tso": 0x1F, "gso": 0x24, "gro": 0x2C}
_LIBC = ctypes.CDLL(None, use_errno=True)


@contextmanager
def entered(pid: int) -> Iterator[None]:
    with Path("/proc/thread-self/ns/net").open() as ours:
        with Path(f"/proc/{pid}/ns/net").open() as theirs:
            _enter(theirs.fileno())
        try:
            yield
        finally:
            _enter(ours.fileno())


def _enter(namespace: int) -> None:
    if _LIBC.setns(namespace, _CLONE_NEWNET):
        raise RunError(f"cannot enter a host's namespace: {os.strerror(ctypes.get_errno())}")


def batch(tool: str, commands: Iterable[str]) -> None:
    """`tool` is ip or tc. Names of nodes hold no spaces, and no shell is involved."""
    _run(tool, "-batch", "-", script="".join(f"{command}\n" for command in commands))


def mount_sysfs() -> None:
    """BMv2 looks for its interfaces in /sys, which would still show the machine's."""
    _run("mount", "-t", "sysfs", "sysfs", "/sys")


def _run(*command: str, script: str = "") -> None:
    done = subprocess.run(command, input=script, capture_output=True, text=True)
    if done.returncode:
        raise RunError(f"{command[0]} failed: {' '.join(done.stderr.split())}")


def disable_ipv6() -> None:
    """On interfaces made from now on, which would otherwise send router solicitations."""
    for setting in Path("/proc/sys/net").glob("ipv6/conf/default/disable_ipv6"):
        setting.write_text("1")


def disable_offloads(interface: str) -> None:
    """With them, a host leaves checksums unfilled and hands over frames of up to 64 KB."""
    for offload in _OFFLOADS:
        set_offload(interface, offload, is_on=False)


def set_offload(interface: str, offload: str, *, is_on: bool) -> None:
    """As `ethtool -K` does, and by its names."""
    setting = (ctypes.c_uint32 * 2)(_OFFLOADS[offload], is_on)
    request = struct.pack("16sP16x", interface.encode(), ctypes.addressof(setting))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        fcntl.ioctl(any_socket, _SIOCETHTOOL, request)
