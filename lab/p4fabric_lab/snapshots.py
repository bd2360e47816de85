"""Where a snapshot of the tables comes from: real switches, a scenario, or a file."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import TypeAdapter, ValidationError, with_config

from p4fabric.connection import RequestRefusedError, SwitchUnreachableError
from p4fabric.grpc_channel import GrpcChannel
from p4fabric.p4runtime import Client
from p4fabric.pipeline import fabric_pipeline
from p4fabric.verify.flaws import flaws
from p4fabric.verify.snapshot import Snapshot, take_snapshot
from p4fabric_lab.errors import BadInputError, RunError
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.document import parse_document
from p4fabric_lab.inputs.place import Place, read_text
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.limits import MAX_TIME_NS

if TYPE_CHECKING:
    from p4fabric_lab.serve.config import Config

WITHOUT_TRAFFIC = ("traffic=[]", "record=[]", f"duration={MAX_TIME_NS}ns")
_MARK = re.compile(r'\s*\{.*?"format"\s*:\s*"p4fabric-snapshot"', re.DOTALL)
# How long the controller gets to answer the last fault, in the times that it takes to hear of one.
_SETTLING_DETECTIONS = 10


@with_config(extra="forbid")
@dataclass(frozen=True)
class _File:
    format: Literal["p4fabric-snapshot"]
    version: Literal[1]
    snapshot: Snapshot


def snapshot_text(snapshot: Snapshot) -> bytes:
    return TypeAdapter(_File).dump_json(_File("p4fabric-snapshot", 1, snapshot))


def _is_snapshot(text: str) -> bool:
    return bool(_MARK.match(text))


def check_replaceable(path: Path) -> None:
    if path.exists() and not _is_snapshot(read_text(path, Place.of("--save"))):
        raise BadInputError(f"--save: {path} exists, and is not a snapshot")


def open_source(source: str, overrides: Sequence[str]) -> Callable[[], Snapshot]:
    """Checks it, and returns what takes its snapshot."""
    path = Path(source)
    text = read_text(path, Place.of("")) if path.suffix or path.is_file() else ""
    if not _is_snapshot(text) and not _is_config(text, path):
        experiment = load_scenario(source, [*overrides, *WITHOUT_TRAFFIC]).experiment
        _check_program(experiment, source)
        return partial(simulated_snapshot, experiment)
    if overrides:
        raise BadInputError(f"--set changes a scenario, and {source} is not one")
    if _is_snapshot(text):
        snapshot = _parse(text, path)
        return lambda: snapshot
    from p4fabric_lab.serve.config import load_config

    config = load_config(path)
    _check_program(config.fabric, source)
    return lambda: asyncio.run(_read_switches(config))


def _is_config(text: str, path: Path) -> bool:
    value = parse_document(text, path).value if path.suffix in (".yaml", ".yml", ".json") else None
    return isinstance(value, dict) and {"topology", "switches"} <= value.keys()


def _check_program(experiment: Experiment, source: str) -> None:
    if experiment.program:
        raise BadInputError(f"{source}: program: verify knows the fabric's own program alone")


def _parse(text: str, path: Path) -> Snapshot:
    try:
        snapshot = TypeAdapter(_File).validate_json(text).snapshot
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        flaw: str | None = f"{where}: {first['msg']}"
    else:
        if not (flaw := next(flaws(snapshot), None)):
            return snapshot
    raise Place.of(path).error(f"not a snapshot as we write it: {flaw}")


async def _read_switches(config: "Config") -> Snapshot:
    """Tables of the same names may mean something else in another program, which is not read."""
    causes: list[str] = []

    async def connect(name: str) -> Client | None:
        endpoint, tofino = config.endpoints[name], config.tofinos.get(name)
        channel = GrpcChannel(
            endpoint.address,
            endpoint.device_id,
            timeout_s=config.settings.timeout / 1e9,
            credentials=endpoint.tls.credentials() if endpoint.tls else None,
            server_name=endpoint.server_name,
        )
        stack.push_async_callback(channel.close)
        pipeline = tofino.pipeline if tofino else fabric_pipeline()
        try:
            if await channel.holds(pipeline.config):
                return Client(channel, pipeline)
            causes.append(f"{name} runs another program, or none")
        except (SwitchUnreachableError, RequestRefusedError) as error:
            causes.append(f"{name}: {error}")
        return None

    async with AsyncExitStack() as stack:
        found = await asyncio.gather(*map(connect, config.endpoints))
        clients = {name: each for name, each in zip(config.endpoints, found, strict=True) if each}
        snapshot = await take_snapshot(config.fabric.topology, config.fabric.acl, clients)
    if not snapshot.switches:
        problem = f"no switch of {config.path} answers with the fabric's tables"
        raise RunError("; ".join([problem, *causes[:1]]))
    return snapshot


def simulated_snapshot(experiment: Experiment) -> Snapshot:
    """No traffic is sent. The tables are read once the last fault has come or gone."""
    from p4fabric_engine.network.virtual_time import VirtualTimeLoop
    from p4fabric_lab.targets.clock import Clock
    from p4fabric_lab.targets.course import program_fabric
    from p4fabric_lab.targets.faults import Injector, change_times_ns
    from p4fabric_lab.targets.sim.fabric import SimulatedFabric

    fabric = SimulatedFabric(experiment)

    async def settle_and_read() -> Snapshot:
        controller = await program_fabric(experiment, fabric, has_cables=False)
        if changes_ns := change_times_ns(experiment.faults):
            clock = Clock(fabric.network)
            Injector(experiment.faults, fabric, clock)
            controller.start()
            answer_ns = controller.fabric.links.detection_ns + experiment.control_latency_ns
            await clock.sleep_until(changes_ns[-1] + _SETTLING_DETECTIONS * answer_ns)
        clients = {n: Client(each, fabric_pipeline()) for n, each in fabric.connections.items()}
        return await take_snapshot(experiment.topology, experiment.acl, clients)

    with asyncio.Runner(loop_factory=lambda: VirtualTimeLoop(fabric.network)) as runner:
        return runner.run(settle_and_read())
