"""The two chips, and how their ports are numbered."""

from dataclasses import dataclass
from typing import Literal

Generation = Literal[1, 2]
PORTS_PER_PIPE = 128  # a device port is two bits of pipe and seven of port


@dataclass(frozen=True)
class Chip:
    target: str
    architecture: str
    stages: int
    cpu_ports: dict[int, int]  # over PCIe, by the number of pipes
    front_ports: range  # in a pipe
    generator_port: int  # as in p4src/tna/generator.p4
    generator_apps: int
    cell_bytes: int
    buffer_cells: int


CHIPS: dict[Generation, Chip] = {
    1: Chip("tofino", "tna", 12, {2: 192, 4: 320}, range(64), 68, 8, 80, 280 * 1024),
    2: Chip("tofino2", "t2na", 20, {2: 0, 4: 0}, range(8, 72), 6, 16, 176, 384 * 1024),
}


def pipe_of(device_port: int) -> int:
    return device_port // PORTS_PER_PIPE
