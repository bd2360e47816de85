"""Asks the kernel, over netlink, how many packets wait in each class of an interface's qdiscs.

A calendar asks this of each port many times a second, and pyroute2 takes milliseconds to decode
one answer. The layouts are those of linux/netlink.h, rtnetlink.h and pkt_sched.h.
"""

import os
import socket
import struct

_GET_CLASSES, _DUMP, _ERROR, _DONE, _STATS = 42, 0x301, 2, 3, 3
_MESSAGE = struct.Struct("IHHII")  # length, type, flags, sequence, port
_CLASS = struct.Struct("4xiI8x")  # interface, handle
_ATTRIBUTE = struct.Struct("HH")  # length, type
_QUEUE_LENGTH = struct.Struct("32xI")  # from the start of TCA_STATS


def class_backlogs(interface_index: int) -> dict[int, int]:
    """By handle. The kernel answers at once, so this does not block."""
    body = _CLASS.pack(interface_index, 0)
    backlogs: dict[int, int] = {}
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(_MESSAGE.pack(_MESSAGE.size + len(body), _GET_CLASSES, _DUMP, 1, 0) + body)
        while True:
            data, start = kernel.recv(2**16), 0
            while start < len(data):
                length, kind, *_ = _MESSAGE.unpack_from(data, start)
                content = data[start + _MESSAGE.size : start + length]
                if kind == _DONE:
                    return backlogs
                if kind == _ERROR:
                    [code] = struct.unpack_from("i", content)
                    raise OSError(-code, os.strerror(-code))
                backlogs[_CLASS.unpack_from(content)[1]] = _queue_length(content)
                start += _padded(length)


def _queue_length(content: bytes) -> int:
    start = _CLASS.size
    while start < len(content):
        length, kind = _ATTRIBUTE.unpack_from(content, start)
        if kind == _STATS:
            return int(_QUEUE_LENGTH.unpack_from(content, start)[0])
        start += _padded(length)
    return 0


def _padded(length: int) -> int:
    return length + 3 & ~3
