"""The table `replay_logs`: all that replay needs of a run's connections.

Each row has the format's `version`, a `name`, and a `content` that xz has packed and checksummed.
The row `setting` is JSON. Each other is a column of 64-bit integers, zigzag coded, and stored one
byte of all at a time from the lowest, which puts like with like.
"""

import lzma
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import TypeAdapter

from p4fabric_engine.hosts.transport import Transport
from p4fabric_engine.replay.replayer import CALL_FIELDS, Replayer
from p4fabric_engine.replay.streams import Integers, Recording, Runs, Stream
from p4fabric_lab.algorithms import algorithm_of
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs import transport as settings
from p4fabric_lab.inputs.place import Place

TABLE = "replay_logs"
VERSION = 1

# Their windows follow from the order of events alone. Any other may read the clock.
_CLOCKLESS = ("reno", "dctcp")
_PARTS = ("counts", "values", "repeats")
# Larger ones are mostly clocks and stamps, which more effort does not shrink.
_EFFORT_BYTES = 2 * 10**6


def needs_clock(transport: settings.Transport) -> bool:
    return transport.algorithm not in _CLOCKLESS


@dataclass(frozen=True)
class HostSetting:
    name: str
    ip: int
    mac: int
    rate_bps: int


@dataclass(frozen=True)
class Setting:
    """`transport` has the fields of the engine's, but for its algorithm, which `kind` names."""

    kind: str
    transport: dict[str, Any]
    hosts: list[HostSetting]
    origin_ps: int
    has_clock: bool
    buffer_bytes: int
    seed: int


@dataclass(frozen=True)
class Logs:
    setting: Setting
    calls: dict[str, Integers]
    recording: Recording

    @staticmethod
    def of(
        experiment: Experiment,
        transport: Transport,
        flows: NDArray[np.void],
        recording: Recording,
        origin_ps: int,
    ) -> "Logs":
        topology, file = experiment.topology, experiment.transport.file
        setting = Setting(
            str(file.resolve()) if file else experiment.transport.kind,
            {
                f.name: getattr(transport, f.name)
                for f in fields(transport)
                if f.name != "algorithm"
            },
            [
                HostSetting(host.name, int(host.ip), host.mac, topology.uplink(host.name).rate_bps)
                for host in topology.hosts
            ],
            origin_ps,
            recording.has_clock,
            experiment.buffer_bytes,
            experiment.seed,
        )
        return Logs(setting, {n: flows[n].astype(np.int64) for n in CALL_FIELDS}, recording)

    @property
    def flow_count(self) -> int:
        return len(self.recording.digests) // 2

    def replayer(self) -> Replayer:
        setting = self.setting
        algorithm = algorithm_of(settings.Transport(kind=setting.kind))
        transport = Transport(algorithm=algorithm, **setting.transport)
        hosts = {host.ip: (host.mac, host.rate_bps) for host in setting.hosts}
        return Replayer(self.recording, self.calls, transport, hosts)


def _planes(values: Integers) -> bytes:
    """The planes that are all zero are left off, and the first byte says how many there are."""
    zigzag = (values << 1 ^ values >> 63).astype("<u8")
    width = max(1, -(-int(zigzag.max(initial=0)).bit_length() // 8))
    return bytes([width]) + zigzag.view(np.uint8).reshape(-1, 8)[:, :width].T.tobytes()


def _integers(content: bytes) -> Integers:
    planes = np.frombuffer(content, np.uint8, offset=1).reshape(content[0], -1)
    zigzag = np.zeros(planes.shape[1], "<u8")
    zigzag.view(np.uint8).reshape(-1, 8)[:, : len(planes)] = planes.T
    return (zigzag >> 1).astype(np.int64) ^ -(zigzag & 1).astype(np.int64)


def _pack(content: bytes) -> bytes:
    preset = 6 if len(content) < _EFFORT_BYTES else 0
    filters = [{"id": lzma.FILTER_LZMA2, "preset": preset, "pb": 0, "lc": 4}]
    return lzma.compress(content, check=lzma.CHECK_CRC32, filters=filters)


def logs_table(logs: Logs) -> pa.Table:
    columns = {"digests": logs.recording.digests, **logs.calls}
    for stream, runs in logs.recording.streams.items():
        columns |= {f"{stream.name.lower()}.{part}": getattr(runs, part) for part in _PARTS}
    contents = {name: _planes(values) for name, values in columns.items()}
    contents["setting"] = TypeAdapter(Setting).dump_json(logs.setting)
    return pa.table(
        {
            "version": [VERSION] * len(contents),
            "name": list(contents),
            "content": list(map(_pack, contents.values())),
        }
    )


def read_logs(table: pa.Table, path: Path) -> Logs:
    place = Place.of(path)
    if not {"version", "name", "content"} <= set(table.column_names) or not table.num_rows:
        raise place.error("these are not logs for replay")
    if others := set(table["version"].to_pylist()) - {VERSION}:
        raise place.error(
            f"the logs are of version {others.pop()}, and this p4fabric knows version {VERSION}"
        )
    rows = zip(table["name"].to_pylist(), table["content"].to_pylist(), strict=True)
    try:
        return _parse({name: lzma.decompress(content) for name, content in rows})
    except KeyError as error:
        raise place.error(f"the logs are damaged: they lack the row {error}") from None
    except (lzma.LZMAError, ValueError, TypeError) as error:
        raise place.error(f"the logs are damaged: {str(error).splitlines()[0]}") from None


def _parse(contents: Mapping[str, bytes]) -> Logs:
    setting = TypeAdapter(Setting).validate_json(contents["setting"])
    calls, digests = (
        {n: _integers(contents[n]) for n in CALL_FIELDS},
        _integers(contents["digests"]),
    )
    streams = {
        stream: Runs(*(_integers(contents[f"{stream.name.lower()}.{part}"]) for part in _PARTS))
        for stream in Stream
    }
    ends = {2 * len(column) for column in calls.values()} | {len(digests)}
    ends |= {len(runs.counts) for runs in streams.values()}
    if len(ends) > 1 or any(
        not runs.counts.sum() == len(runs.values) == len(runs.repeats) for runs in streams.values()
    ):
        raise ValueError("their rows are not of one run")
    return Logs(setting, calls, Recording(streams, digests, setting.has_clock))
