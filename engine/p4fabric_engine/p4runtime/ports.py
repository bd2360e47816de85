"""Ports as clients name them: by the switch's own numbers, but for one alias of the CPU's."""

from p4fabric_engine.p4runtime.bytestrings import decode
from p4fabric_engine.p4runtime.errors import invalid
from p4fabric_engine.switch.records import PORT_NUMBERS
from p4fabric_engine.switch.switch import Switch

SDN_CPU_PORT = 0xFFFFFFFD


def decode_port(data: bytes) -> int:
    return decode(data, 32, "a port")


def switch_port(port: int, switch: Switch) -> int:
    """It need not exist: as on BMv2, what is sent there is dropped."""
    if port == SDN_CPU_PORT:
        return switch.settings.cpu_port
    if not 0 <= port < PORT_NUMBERS:
        raise invalid(f"ports are numbered below {PORT_NUMBERS}, so there is no port {port}")
    return port
