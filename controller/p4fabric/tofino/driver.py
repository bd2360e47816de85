"""A Tofino's connection: P4Runtime as its servers want it, and the fixed functions beside that."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass

from finsy.proto import p4r

from p4fabric.channels.elected_channel import Endpoint
from p4fabric.connection import Capabilities, Channel, Connection, RequestRefusedError
from p4fabric.drivers.packet_out import PacketOutDriver
from p4fabric.pipeline import Pipeline
from p4fabric.tofino.bf_runtime import BfRuntime, Change, Fields
from p4fabric.tofino.bundle import Manifest
from p4fabric.tofino.generator import Generator
from p4fabric.tofino.ports import bring_up
from p4fabric.tofino.queues import Queues
from p4fabric.tofino.registers import PipeRegisters
from p4fabric.tofino.settings import TofinoSettings
from p4fabric.topology import CPU_PORT, Port

# Enough for all that a report holds of a packet, and the shell's note before it.
COPIED_BYTES = 192
# bf_switchd takes a time-out of 0 to mean 50 ms.
DIGEST_TIMEOUT_NS = 500_000
# The scheduler's. On v1model egress recirculates its copies, whatever their port.
ROTATE_SESSION = 24
_FRAME_BITS = 8 * 1600


@dataclass(frozen=True)
class Tofino:
    """One switch, as its config describes it. `ports` are numbered as device ports."""

    settings: TofinoSettings
    manifest: Manifest
    pipeline: Pipeline
    ports: Mapping[int, Port]

    def capabilities(self, control_latency_ns: int) -> Capabilities:
        chip = self.manifest.chip
        return Capabilities(
            clock_tick_ns=1,
            queue_unit="cells",
            buffer_bytes=chip.buffer_cells * chip.cell_bytes,
            reads_registers=self.settings.server == "bf_switchd",
            control_latency_ns=control_latency_ns,
            cell_bytes=chip.cell_bytes,
            # Egress reads the clock before the MAC, which may still be sending a frame.
            timestamp_error_ns=_FRAME_BITS * 10**9 // min(p.rate_bps for p in self.ports.values()),
        )


class TofinoChannel:
    """Puts the chip's own values in what apps write. That is all that Stratum needs."""

    def __init__(self, channel: Channel, tofino: Tofino) -> None:
        self._channel, self._tofino = channel, tofino

    async def set_pipeline(self, config: p4r.ForwardingPipelineConfig) -> None:
        await self._channel.set_pipeline(config)

    async def runs(self, config: p4r.ForwardingPipelineConfig) -> bool:
        return await self._channel.runs(config)

    async def write(self, updates: Sequence[p4r.Update]) -> None:
        await self._channel.write([self._adapted(update) for update in updates])

    async def read(self, entities: Sequence[p4r.Entity]) -> list[p4r.Entity]:
        return await self._channel.read(entities)

    async def send(self, message: p4r.StreamMessageRequest) -> None:
        await self._channel.send(message)

    async def receive(self) -> p4r.StreamMessageResponse:
        return await self._channel.receive()

    def _adapted(self, original: p4r.Update) -> p4r.Update:
        if original.entity.HasField("table_entry"):
            return original
        update = p4r.Update()
        update.CopyFrom(original)
        if update.entity.HasField("digest_entry"):
            update.entity.digest_entry.config.max_timeout_ns = DIGEST_TIMEOUT_NS
        elif session := _clone_session(update):
            session.packet_length_bytes = COPIED_BYTES
            for replica in session.replicas:
                replica.instance = 0
                if session.session_id == ROTATE_SESSION:
                    replica.egress_port = self._tofino.manifest.recirculation_port
                elif replica.egress_port == CPU_PORT:
                    replica.egress_port = self._tofino.manifest.cpu_port
        return update


class SwitchdDriver(TofinoChannel):
    """Both channel and driver for bf_switchd, as loading a program resets the fixed functions."""

    def __init__(
        self, channel: Channel, switch: BfRuntime, tofino: Tofino, capabilities: Capabilities
    ) -> None:
        super().__init__(channel, tofino)
        self.capabilities = capabilities
        self.queues = Queues(switch, tofino.manifest, tofino.ports)
        self._generator = Generator(switch, tofino.manifest, tofino.ports)
        self._switch = switch
        self._is_set_up = False

    async def set_pipeline(self, config: p4r.ForwardingPipelineConfig) -> None:
        self._is_set_up = False
        await super().set_pipeline(config)
        await self._set_up()

    async def runs(self, config: p4r.ForwardingPipelineConfig) -> bool:
        if (runs := await super().runs(config)) and not self._is_set_up:
            await self._set_up()
        return runs

    async def write(self, updates: Sequence[p4r.Update]) -> None:
        if len(updates) == 1 and (session := _clone_session(self._adapted(updates[0]))):
            if updates[0].type != p4r.Update.DELETE:  # which only precedes an insertion
                await self._mirror(session)
        else:
            await super().write(updates)

    async def generate(self, packets: Sequence[bytes], period_ns: int, stream: str = "") -> None:
        await self._generator.generate(packets, period_ns, stream)

    async def _set_up(self) -> None:
        await self._check_chip()
        for port in self._tofino.ports.values():
            await bring_up(self._switch, port, self._tofino.settings.ports[port.peer])
        await self.queues.reset()
        await self._generator.reset()
        self._is_set_up = True

    async def _check_chip(self) -> None:
        manifest = self._tofino.manifest
        table = f"tf{manifest.generation}.dev.device_configuration"
        (chip,) = await self._switch.read(table, [{}], ("num_pipes", "pcie_cpu_port"))
        if chip["pcie_cpu_port"] != [manifest.cpu_port]:
            raise RequestRefusedError(
                f"the chip's CPU port is {chip['pcie_cpu_port'][0]}, and the bundle's is "
                f"{manifest.cpu_port}: make the bundle with --pipes {chip['num_pipes'][0]}"
            )

    async def _mirror(self, session: p4r.CloneSessionEntry) -> None:
        """Straight to a port, where P4Runtime's session would go through a multicast group."""
        (replica,) = session.replicas
        key = {"$sid": session.session_id.to_bytes(2)}
        data: Fields = {
            "$session_enable": True,
            "$direction": "BOTH",
            "$ucast_egress_port": replica.egress_port.to_bytes(4),
            "$ucast_egress_port_valid": True,
            "$max_pkt_len": session.packet_length_bytes.to_bytes(2),
        }
        try:
            await self._switch.write(Change.INSERT, "$mirror.cfg", (key, data), action="$normal")
        except RequestRefusedError:
            await self._switch.write(Change.MODIFY, "$mirror.cfg", (key, data), action="$normal")


def _clone_session(update: p4r.Update) -> p4r.CloneSessionEntry | None:
    entry = update.entity.packet_replication_engine_entry
    return entry.clone_session_entry if entry.HasField("clone_session_entry") else None


def connect_tofino(
    tofino: Tofino,
    channel: Channel,
    endpoint: Endpoint,
    control_latency_ns: int,
    timeout_s: float,
    stack: AsyncExitStack,
) -> Connection:
    """`channel` is to P4Runtime at `endpoint`. Closing `stack` closes what this opens."""
    capabilities = tofino.capabilities(control_latency_ns)
    if tofino.settings.server == "stratum":
        # Its chassis config sets ports and queues up, and it offers no packet generator.
        ticker = PacketOutDriver(capabilities, channel)
        stack.push_async_callback(ticker.close)
        return Connection(TofinoChannel(channel, tofino), ticker, pipeline=tofino.pipeline)
    address = f"{endpoint.address.rpartition(':')[0]}:{tofino.settings.bf_runtime_port}"
    switch = BfRuntime(address, endpoint.device_id, timeout_s)
    stack.push_async_callback(switch.close)
    driver = SwitchdDriver(channel, switch, tofino, capabilities)
    return Connection(
        driver,
        driver,
        pipeline=tofino.pipeline,
        queues=driver.queues,
        shaping=driver.queues,
        registers=PipeRegisters(switch, tofino.pipeline),
    )
