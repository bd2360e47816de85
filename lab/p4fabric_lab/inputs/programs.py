"""A scenario's `program` and `apps`: a user's own compiled P4, and controller apps for it."""

import json
import re
import runpy
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from p4fabric.settings import Settings
from p4fabric_lab.inputs.fields import validate
from p4fabric_lab.inputs.place import Place, read_text

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.pipeline import Pipeline

# What p4c's documentation and the P4 tutorials call the P4Info of NAME.json.
_P4INFO_SUFFIXES = (".p4info.txtpb", ".p4.p4info.txtpb", ".txtpb", ".p4info.txt", ".p4.p4info.txt")
_TABLE_NAME = re.compile(r"[a-z][a-z0-9_]{0,62}")


@dataclass(frozen=True)
class Program:
    """One that has all of the fabric's tables `extends_fabric`, and gets its apps too."""

    config: Path
    p4info: Path
    extends_fabric: bool = False

    def pipeline(self) -> "Pipeline":
        from p4fabric.pipeline import Pipeline

        return Pipeline(self.p4info, self.config)


class _Files(Settings):
    config: Path
    p4info: Path | None = None


def load_program(value: object, folder: Path, place: Place) -> Program:
    from google.protobuf.text_format import ParseError

    from p4fabric.pipeline import fabric_pipeline

    files = validate(_Files, {"config": value} if isinstance(value, str) else value, place)
    config = (folder / files.config).absolute()
    if config.suffix == ".p4":
        raise place.error(
            f"name p4c's JSON, not the source; make it with `python -m p4fabric.build {config}`"
        )
    try:
        json.loads(read_text(config, place))
    except json.JSONDecodeError as error:
        raise Place.of(config, error.lineno).error(f"this is not JSON: {error.msg}") from None
    p4info = (folder / files.p4info).absolute() if files.p4info else _p4info_beside(config, place)
    read_text(p4info, place)
    try:
        pipeline = Program(config, p4info).pipeline()
    except ParseError as error:
        raise Place.of(p4info).error(f"this is not a P4Info in text format: {error}") from None
    return Program(config, p4info, pipeline.has_tables_of(fabric_pipeline()))


def _p4info_beside(config: Path, place: Place) -> Path:
    names = [*(config.stem + suffix for suffix in _P4INFO_SUFFIXES), "p4info.txtpb"]
    for name in names:
        if (path := config.with_name(name)).is_file():
            return path
    raise place.error(
        f"there is no {names[0]} beside {config}; have p4c write it (--p4runtime-files), "
        "or name both: {config: FILE, p4info: FILE}"
    )


def check_app_file(name: str, folder: Path, place: Place) -> Path:
    from p4fabric_lab.results.folder import BUILT_IN_TABLES  # which loads Arrow

    path = (folder / name).absolute()
    read_text(path, place)
    for table in (table for app in load_apps(path) for table in app.tables):
        if not _TABLE_NAME.fullmatch(table) or table in BUILT_IN_TABLES:
            raise Place.of(path).error(
                f"a table cannot be called {table!r}: use a new name of lower-case letters, "
                "digits and underscores"
            )
    return path


def load_apps(path: Path) -> "list[App]":
    """One of each `App` that the file defines, but for those that others there extend."""
    from p4fabric.app import App

    module = f"p4fabric_app_{path.stem}"
    try:
        classes = [
            each
            for each in runpy.run_path(str(path), run_name=module).values()
            if isinstance(each, type) and issubclass(each, App) and each.__module__ == module
        ]
        apps = [each() for each in classes if not each.__subclasses__()]
    except Exception as error:
        raise (place_of_failure(error, path) or Place.of(path)).error(describe(error)) from None
    if not apps:
        raise Place.of(path).error("this defines no subclass of p4fabric.app.App")
    return apps


def place_of_failure(error: BaseException, path: Path) -> Place | None:
    """The last line of a user's file that ran before the error, if any did."""
    if isinstance(error, SyntaxError) and error.filename == str(path):
        return Place.of(path, error.lineno)
    frames = [
        each for each in traceback.extract_tb(error.__traceback__) if each.filename == str(path)
    ]
    return Place.of(path, frames[-1].lineno) if frames else None


def describe(error: BaseException) -> str:
    text = error.msg if isinstance(error, SyntaxError) else error
    return "; ".join((f"{type(error).__name__}: {text}", *getattr(error, "__notes__", ())))
