"""The P4 tutorials' topology.json. Its commands and runtime files are never used."""

import re
from ipaddress import IPv4Interface
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, field_validator

from p4fabric.topology import Host, Topology
from p4fabric_lab.inputs.cabling import Cabling, check_size
from p4fabric_lab.inputs.fields import Delay, Name, Rate, validate
from p4fabric_lab.inputs.place import Place

# Mininet's links are unlimited and instant unless told otherwise, which no simulated link can be.
_DEFAULT_RATE = "1Gbps"
_DEFAULT_DELAY = "1us"
_END = re.compile(r"(.*?)(?:-p(\d{1,9}))?", re.DOTALL)
_MAC = re.compile(r"[0-9a-fA-F]{2}([:-][0-9a-fA-F]{2}){5}")
_ZERO = re.compile(r"0*\.?0*\s*[a-z]*")


class _Host(BaseModel):
    ip: Annotated[IPv4Interface, BeforeValidator(str)]
    mac: int

    @field_validator("mac", mode="before")
    @classmethod
    def _parse_mac(cls, text: object) -> int:
        if not isinstance(text, str) or not _MAC.fullmatch(text):
            raise ValueError(f"{text!r} is not a MAC address; write it like 08:00:00:00:01:11")
        return int(re.sub("[:-]", "", text), 16)


class _File(BaseModel):
    hosts: dict[Name, _Host]
    switches: dict[Name, Any]
    links: list[Annotated[list[Any], Field(min_length=2, max_length=4)]]


class _Link(BaseModel):
    latency: Delay
    bandwidth: Rate


def read_tutorial_topology(value: object, place: Place) -> Topology:
    file = validate(_File, value, place)
    check_size(len(file.hosts), len(file.switches), len(file.links), place)
    cabling = Cabling()
    owners: dict[object, str] = {}
    for name, host in file.hosts.items():
        for key, address in (("ip", host.ip.ip), ("mac", host.mac)):
            if owners.setdefault(address, name) != name:
                raise place.at("hosts", name, key).error(f"{owners[address]} has the same address")
        cabling.add_host(name, place.at("hosts", name), Host(name, host.ip.ip, host.mac))
    for name in file.switches:
        cabling.add_switch(name, place.at("switches", name))
    for index, row in enumerate(file.links):
        here = place.at("links", index)
        (node, number), (peer, peer_number) = map(_split_end, row[:2])
        latency, bandwidth = [*row[2:], None, None][:2]
        written = {
            "latency": _with_unit(latency, "ms") or _DEFAULT_DELAY,
            "bandwidth": _with_unit(bandwidth, "Mbps") or _DEFAULT_RATE,
        }
        link = validate(_Link, written, here)
        cabling.add_link((node, peer), link.bandwidth, link.latency, here, (number, peer_number))
    return cabling.finish()


def _split_end(end: object) -> tuple[str, int | None]:
    """s1-p3 is port 3 of s1."""
    match = _END.fullmatch(str(end))
    assert match, "the pattern matches any text"
    return match[1], int(match[2]) if match[2] else None


def _with_unit(value: object, unit: str) -> str | None:
    """None for a value that is absent or zero, which to Mininet is no limit."""
    text = str(value).strip()
    if value is None or (_ZERO.fullmatch(text) and not text.isalpha()):
        return None
    return text + unit if text[-1].isdecimal() else text
