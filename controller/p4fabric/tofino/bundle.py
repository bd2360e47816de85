"""A compiled profile, as a folder of all that a switch and its controller need."""

import struct
from dataclasses import dataclass
from typing import Literal

from p4fabric.settings import Settings
from p4fabric.tofino.chips import CHIPS, PORTS_PER_PIPE, Chip, Generation, pipe_of
from p4fabric.tofino.messages import MESSAGES
from p4fabric.tofino.settings import Server

PROGRAM_NAME = "p4fabric"
PIPELINE_NAME = "pipe"  # as in p4src/tna/main.p4
MANIFEST = "bundle.json"
P4INFO = "p4info.txtpb"
DEVICE_CONFIGS: dict[Server, str] = {"bf_switchd": "bf_switchd.pb", "stratum": "stratum.pb"}


class Manifest(Settings):
    profile: str
    generation: Generation
    pipes: Literal[2, 4]
    features: tuple[str, ...]
    compiler: str

    @property
    def chip(self) -> Chip:
        return CHIPS[self.generation]

    @property
    def cpu_port(self) -> int:
        return self.chip.cpu_ports[self.pipes]

    @property
    def recirculation_port(self) -> int:
        return pipe_of(self.cpu_port) * PORTS_PER_PIPE + self.chip.generator_port


@dataclass(frozen=True)
class Program:
    """What the compiler and the assembler wrote."""

    p4info: bytes
    binary: bytes
    context: bytes
    bf_runtime_info: bytes


def _for_bf_switchd(program: Program) -> bytes:
    """Without the last two parts, it would give the program no BF Runtime tables."""
    parts = (
        PROGRAM_NAME.encode(),
        program.binary,
        program.context,
        PIPELINE_NAME.encode(),
        program.bf_runtime_info,
    )
    data = b"".join(struct.pack("<I", len(part)) + part for part in parts)
    return bytes(MESSAGES["P4DeviceConfig"](device_data=data).SerializeToString())


def _for_stratum(program: Program, pipes: int) -> bytes:
    config = MESSAGES["BfPipelineConfig"](
        p4_name=PROGRAM_NAME, bfruntime_info=program.bf_runtime_info
    )
    config.profiles.add(
        profile_name=PIPELINE_NAME,
        context=program.context,
        binary=program.binary,
        pipe_scope=range(pipes),
    )
    return bytes(config.SerializeToString())


def bundle_files(manifest: Manifest, program: Program) -> dict[str, bytes]:
    return {
        P4INFO: program.p4info,
        f"{manifest.chip.target}.bin": program.binary,
        "context.json": program.context,
        "bf-rt.json": program.bf_runtime_info,
        DEVICE_CONFIGS["bf_switchd"]: _for_bf_switchd(program),
        DEVICE_CONFIGS["stratum"]: _for_stratum(program, manifest.pipes),
        MANIFEST: f"{manifest.model_dump_json(indent=2)}\n".encode(),
    }
