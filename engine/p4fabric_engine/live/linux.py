"""The structures and calls of 64-bit Linux that the real-time loop uses. See packet(7)."""

from p4fabric_engine.native.layout import I32, U16, U32
from p4fabric_engine.native.machine import c_function
from p4fabric_engine.native.records import Record

ETH_P_ALL = 3
SIOCGIFMTU = 0x8921
SOL_PACKET = 263
PACKET_ADD_MEMBERSHIP, PACKET_RX_RING, PACKET_STATISTICS = 1, 5, 6
PACKET_VERSION, PACKET_IGNORE_OUTGOING = 10, 23
PACKET_MR_PROMISC = 1
TPACKET_V2 = 1
TP_STATUS_KERNEL, TP_STATUS_USER, TP_STATUS_CSUMNOTREADY, TP_STATUS_VLAN_VALID = 0, 1, 8, 16
MSG_DONTWAIT = 0x40
CLOCK_REALTIME, CLOCK_MONOTONIC = 0, 1
PR_SET_TIMERSLACK = 29
# No C library's pthread_mutex_t is larger, and all zeros is an unlocked one.
MUTEX_BYTES = 64


class RingFrame(Record):
    """tpacket2_hdr"""

    status: U32
    length: U32
    captured: U32
    mac_offset: U16
    network_offset: U16
    seconds: U32
    nanoseconds: U32
    vlan_tci: U16
    vlan_tpid: U16


class Span(Record):
    """iovec"""

    start: int
    length: int


class Message(Record):
    """mmsghdr"""

    name: int
    name_length: int
    spans: Span  # the first of them
    span_count: int
    control: int
    control_length: int
    flags: int
    sent_length: int


class PollEntry(Record):
    """pollfd"""

    descriptor: I32
    events: U16
    happened: U16


class TimeSpec(Record):
    seconds: int
    nanoseconds: int


clock_gettime = c_function("clock_gettime", 2, returns_int=True)
eventfd_read = c_function("eventfd_read", 2, returns_int=True)
eventfd_write = c_function("eventfd_write", 2, returns_int=True)
ppoll = c_function("ppoll", 4, returns_int=True)
recv = c_function("recv", 4)
sendmmsg = c_function("sendmmsg", 4, returns_int=True)
pthread_mutex_lock = c_function("pthread_mutex_lock", 1, returns_int=True)
pthread_mutex_unlock = c_function("pthread_mutex_unlock", 1, returns_int=True)
