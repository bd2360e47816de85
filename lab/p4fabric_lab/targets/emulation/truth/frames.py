"""Tells whose a frame is from its first bytes, which is all that survives a veth."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from p4fabric.inband.reports import INT_PORT
from p4fabric.probing.datagrams import IP_IN_IP, PROBE_PORT
from p4fabric.probing.frames import PROBE_MAC
from p4fabric_engine.hosts.frames import DROP_NOTICE
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.packet import NO_PORT
from p4fabric_lab.targets.truth import PACKET

_ETHERNET_BYTES, _NOTICE_BYTES = 14, 54
_IPV4, _LOSS_TAG, _LOSS_TAG_BYTES = 0x0800, 0x88B5, 8
_UDP, _PROTOCOLS_WITH_PORTS = 17, (6, 17)
_INT_SHIM, _INT_UNCOUNTED_BYTES = 8, 12  # from the UDP header that INT adds
_PROTO, _DST_PORT = 23, 36  # in a frame without a tag or options
_FRAGMENT_OFFSET = 0x1FFF


def _number(frames: NDArray[np.void], offset: NDArray[Any] | int, size: int) -> NDArray[np.int64]:
    rows, value = np.arange(len(frames)), np.zeros(len(frames), np.int64)
    for index in range(size):
        value = value << 8 | frames["start"][rows, offset + index]
    return value


def host_frames(frames: NDArray[np.void]) -> NDArray[np.void]:
    """Of the engine's `FrameRecord`s, those that carry IPv4 and are not probes.

    A copy that a switch made for a report was never on a link, and is left out too, as is the
    notice of a drop.
    """
    is_ipv4 = np.isin(_number(frames, _ETHERNET_BYTES - 2, 2), (_IPV4, _LOSS_TAG))
    is_real = (_number(frames, 0, 3) != PROBE_MAC >> 24) & (frames["port"] != NO_PORT)
    is_notice = (_number(frames, _ETHERNET_BYTES + 1, 1) == DROP_NOTICE) & (
        frames["length"] == _NOTICE_BYTES
    )
    proto, port = _number(frames, _PROTO, 1), _number(frames, _DST_PORT, 2)
    is_probe = (proto == IP_IN_IP) | (proto == _UDP) & (port == PROBE_PORT)
    is_probe &= _number(frames, _ETHERNET_BYTES - 2, 2) == _IPV4
    return np.compress(is_ipv4 & is_real & ~is_notice & ~is_probe, frames)


def identify(
    frames: NDArray[np.void], link_of_port: NDArray[np.int32], origin_ps: int
) -> NDArray[np.void]:
    """`host_frames`, as an array of `PACKET`."""
    is_tagged = _number(frames, _ETHERNET_BYTES - 2, 2) == _LOSS_TAG
    ip = _ETHERNET_BYTES + _LOSS_TAG_BYTES * is_tagged
    packets = np.zeros(len(frames), PACKET)
    packets["time_ns"] = (frames["time_ps"] - origin_ps) // PS_PER_NS
    packets["link"] = link_of_port[frames["port"]]
    packets["ip_id"] = _number(frames, ip + 4, 2)
    packets["expired"] = _number(frames, ip + 8, 1) <= 1
    packets["proto"] = _number(frames, ip + 9, 1)
    packets["src_ip"], packets["dst_ip"] = _number(frames, ip + 12, 4), _number(frames, ip + 16, 4)
    is_first = _number(frames, ip + 6, 2) & _FRAGMENT_OFFSET == 0
    has_ports = is_first & np.isin(packets["proto"], _PROTOCOLS_WITH_PORTS)
    ports = ip + 4 * (_number(frames, ip, 1) & 0xF)
    has_int = has_ports & (packets["proto"] == _UDP) & (_number(frames, ports + 2, 2) == INT_PORT)
    has_int &= _number(frames, ports + 6, 2) == 0
    packets["proto"][has_int] = _number(frames, ports + _INT_SHIM + 3, 1)[has_int]
    ports += has_int * (_INT_UNCOUNTED_BYTES + 4 * _number(frames, ports + _INT_SHIM + 1, 1))
    ports = ports.clip(max=frames["start"].shape[1] - 4)
    packets["src_port"] = _number(frames, ports, 2) * has_ports
    packets["dst_port"] = _number(frames, ports + 2, 2) * has_ports
    return packets
