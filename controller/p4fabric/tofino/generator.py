"""The packet generator. Each pipe has its own, with a few applications that each repeat a packet.

An application's packet is up to eight frames, of which p4src/tna/generator.p4 takes one each time.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from p4fabric.commands import decode_reply
from p4fabric.connection import RequestRefusedError
from p4fabric.tofino.bf_runtime import BfRuntime, Change
from p4fabric.tofino.bundle import Manifest
from p4fabric.tofino.chips import PORTS_PER_PIPE, pipe_of

FRAME_BYTES = 64
FRAMES_PER_APP = 8


class Generator:
    def __init__(self, switch: BfRuntime, manifest: Manifest, ports: Collection[int]) -> None:
        self._switch, self._manifest, self._ports = switch, manifest, ports
        self._tables = f"tf{manifest.generation}.pktgen"
        self._pipes = sorted(set(map(pipe_of, ports)))
        self._streams: dict[tuple[int, int], str] = {}  # by pipe and application

    async def reset(self) -> None:
        """Stop what an earlier controller left running."""
        self._streams.clear()
        chip = self._manifest.chip
        for pipe in self._pipes:
            port = pipe * PORTS_PER_PIPE + chip.generator_port
            key, table = {"dev_port": port.to_bytes(4)}, f"{self._tables}.port_cfg"
            await self._switch.write(Change.MODIFY, table, (key, {"pktgen_enable": True}))
            await self._enable(pipe, range(chip.generator_apps), False)

    async def generate(self, packets: Sequence[bytes], period_ns: int, stream: str) -> None:
        by_pipe: dict[int, list[bytes]] = defaultdict(list)
        for packet in packets:
            by_pipe[self._pipe_for(packet)].append(packet.ljust(FRAME_BYTES, b"\0"))
        for (pipe, app), owner in list(self._streams.items()):
            if owner == stream:
                await self._enable(pipe, [app], False)
                del self._streams[pipe, app]
        for pipe, frames in by_pipe.items():
            for start in range(0, len(frames), FRAMES_PER_APP):
                app = self._take_app(pipe, stream)
                await self._start(pipe, app, frames[start : start + FRAMES_PER_APP], period_ns)

    def _pipe_for(self, packet: bytes) -> int:
        """A port's state is in its own pipe, so a tick for that port must enter there."""
        if len(packet) > FRAME_BYTES:
            raise ValueError(f"Tofino generates frames of up to {FRAME_BYTES} bytes")
        command = decode_reply(packet)
        if command and command.asked_index in self._ports:
            return pipe_of(command.asked_index)
        return self._pipes[0]

    def _take_app(self, pipe: int, stream: str) -> int:
        for app in range(self._manifest.chip.generator_apps):
            if (pipe, app) not in self._streams:
                self._streams[pipe, app] = stream
                return app
        raise RequestRefusedError(f"the packet generator of pipe {pipe} has no application left")

    async def _start(self, pipe: int, app: int, frames: list[bytes], period_ns: int) -> None:
        packet, offset = b"".join(frames), app * FRAMES_PER_APP * FRAME_BYTES
        place = {
            "pkt_buffer_offset": offset.to_bytes(4),
            "pkt_buffer_size": len(packet).to_bytes(4),
        }
        await self._switch.write(
            Change.MODIFY, f"{self._tables}.pkt_buffer", (place, {"buffer": packet}), pipe=pipe
        )
        port = self._manifest.chip.generator_port
        settings = {
            "timer_nanosec": period_ns.to_bytes(4),
            "pkt_buffer_offset": offset.to_bytes(2),
            "pkt_len": len(packet).to_bytes(2),
            "pipe_local_source_port": port.to_bytes(4),
            # Both counts are one less than what they count.
            "batch_count_cfg": bytes(2),
            "packets_per_batch_cfg": (len(frames) - 1).to_bytes(2),
        }
        if self._manifest.generation == 2:
            settings["assigned_chnl_id"] = port.to_bytes(1)
        await self._switch.write(
            Change.MODIFY,
            f"{self._tables}.app_cfg",
            ({"app_id": app.to_bytes(4)}, settings),
            action="trigger_timer_periodic",
            pipe=pipe,
        )
        await self._enable(pipe, [app], True)

    async def _enable(self, pipe: int, apps: Sequence[int], enabled: bool) -> None:
        rows = [({"app_id": app.to_bytes(4)}, {"app_enable": enabled}) for app in apps]
        await self._switch.write(Change.MODIFY, f"{self._tables}.app_cfg", *rows, pipe=pipe)
