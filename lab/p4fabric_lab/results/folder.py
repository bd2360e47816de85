"""A result on disk. Its summary.json lists the files that are ours, and no other is touched."""

import json
import os
import shutil
import signal
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from p4fabric.tables import SCHEMAS
from p4fabric_lab.errors import BadInputError, RunError

FORMAT = "p4fabric-result"
FORMAT_VERSION = 1
SUMMARY = "summary.json"
REPORT = "report.html"
PCAP = "pcap"
RUNS = "runs"

_STAGING_PREFIX = ".p4fabric-"
DEFAULT_PARENT = Path("results")
BUILT_IN_TABLES = (
    *SCHEMAS,
    "hosts",
    "links",
    "flows",
    "true_losses",
    "queues",
    "throughput",
    "pauses",
    RUNS,
)


@dataclass(frozen=True)
class Contents:
    """Each of `files` is given as its content, or as a file to move."""

    tables: Mapping[str, pa.Table]
    summary: Mapping[str, object]
    report: bytes
    files: Mapping[str, bytes | Path] = field(default_factory=dict)


def stored_summary(folder: Path) -> dict[str, Any] | None:
    """None if the folder holds no result."""
    try:
        summary = json.loads((folder / SUMMARY).read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError):
        return None
    match summary:
        case {"format": kind, "format_version": version} if (
            kind == FORMAT and version != FORMAT_VERSION
        ):
            raise BadInputError(
                f"{folder / SUMMARY}: the format is version {version}, "
                f"and this p4fabric knows version {FORMAT_VERSION}"
            )
        case {"format": kind, "tables": dict()} if kind == FORMAT:
            return dict(summary)
    return None


def stored_tables(folder: Path) -> dict[str, Path] | None:
    """The files of a result's tables, or None if the folder holds no result."""
    if (summary := stored_summary(folder)) is None:
        return None
    return {name: folder / _file_of(name) for name in summary["tables"] if name.isidentifier()}


def check_destination(folder: Path | None, files: Iterable[str] = ()) -> None:
    """Refuses, before the run, a place where its result could not or should not go.

    `files` are the names, or patterns, of what it will hold besides the usual.
    """
    path = folder or DEFAULT_PARENT
    try:
        existing = next(p for p in (path, *path.parents) if p.exists() or p.is_symlink())
        if not existing.is_dir():
            raise BadInputError(f"{existing}: not a folder, so {path} cannot hold the result")
        if not os.access(existing, os.W_OK | os.X_OK):
            raise BadInputError(f"{existing}: no permission to write here; choose another --out")
        if folder == existing:
            _replaceable_files(existing, _files_of(BUILT_IN_TABLES, files))
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from None


def check_file_destination(path: Path, option: str) -> None:
    if not os.access(path.parent, os.W_OK | os.X_OK) or not path.parent.is_dir():
        raise BadInputError(f"{option}: {path.parent} is not a folder that can be written to")


def write_file(path: Path, content: str | bytes) -> None:
    """A failure leaves a former file whole."""
    try:
        with TemporaryDirectory(prefix=_STAGING_PREFIX, dir=path.parent) as staging:
            data = content.encode() if isinstance(content, str) else content
            (Path(staging) / path.name).write_bytes(data)
            (Path(staging) / path.name).replace(path)
    except OSError as error:
        raise RunError(f"{path} could not be written: {error.strerror}") from None


def new_folder(stem: str) -> Path:
    """Makes a folder under results/ that no other run has, even one of the same second."""
    name = f"{stem[:50]}-{datetime.now():%Y%m%d-%H%M%S}"
    attempts = count(2)
    folder = DEFAULT_PARENT / name
    while True:
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            folder = DEFAULT_PARENT / f"{name}-{next(attempts)}"
        except OSError as error:
            raise RunError(f"the result could not be written: {error}") from None
        else:
            return folder


def write_result(folder: Path, contents: Contents) -> None:
    """Everything is written aside first, so that a failure leaves a former result whole."""
    try:
        _write(folder, contents)
    except OSError as error:
        raise RunError(f"the result could not be written: {error}") from None


def _write(folder: Path, contents: Contents) -> None:
    tables, files = contents.tables, contents.files
    names = _files_of(tables, files)
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        **contents.summary,
        "tables": {name: table.num_rows for name, table in sorted(tables.items())},
        "files": sorted(files),
    }
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=_STAGING_PREFIX, dir=folder) as staging_name:
        staging = Path(staging_name)
        for name, table in tables.items():
            with (staging / _file_of(name)).open("wb") as file:
                pq.write_table(table, file)
        for name, content in {REPORT: contents.report, **files}.items():
            (staging / name).parent.mkdir(exist_ok=True)
            if isinstance(content, Path):
                shutil.move(content, staging / name)
            else:
                (staging / name).write_bytes(content)
        (staging / SUMMARY).write_text(json.dumps(manifest, indent=2, allow_nan=False) + "\n")
        try:
            former = _replaceable_files(folder, names)
        except BadInputError as error:
            raise RunError(f"the folder changed during the run: {error}") from None
        with _uninterrupted():
            for name in former - names:
                (folder / name).unlink(missing_ok=True)
            with suppress(OSError):
                (folder / PCAP).rmdir()
            # The summary goes last, as it vouches for the rest.
            for name in sorted(names, key=lambda name: name == SUMMARY):
                (folder / name).parent.mkdir(exist_ok=True)
                (staging / name).replace(folder / name)


def _file_of(table: str) -> str:
    return f"{table}.parquet"


def _files_of(tables: Iterable[str], files: Iterable[str]) -> set[str]:
    return {SUMMARY, REPORT, *map(_file_of, tables), *files}


def _replaceable_files(folder: Path, patterns: set[str]) -> set[str]:
    """The former result's files. Refuses if writing `patterns` could harm anything else."""
    present = {path.name for path in folder.iterdir() if not path.name.startswith(_STAGING_PREFIX)}
    if not present:
        return set()
    former = stored_summary(folder)
    if former is None:
        raise BadInputError(
            f"{folder}: this folder is not empty and is not a former result; choose another --out"
        )
    captures = folder / PCAP
    if captures.is_dir() and not captures.is_symlink():
        present = present - {PCAP} | {f"{PCAP}/{path.name}" for path in captures.iterdir()}
    files = former["files"] if isinstance(former.get("files"), list) else []
    listed = _files_of(former["tables"], map(str, files))
    ours = {name for name in listed & present if not (folder / name).is_dir()}
    needed = patterns | {pattern.partition("/")[0] for pattern in patterns}
    if in_the_way := {name for name in present - ours if any(fnmatchcase(name, p) for p in needed)}:
        raise BadInputError(
            f"{folder / min(in_the_way)}: this is not part of the former result, and the new one "
            "may need its name; move it, or choose another --out"
        )
    return ours


@contextmanager
def _uninterrupted() -> Iterator[None]:
    numbers = signal.SIGINT, signal.SIGTERM
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
