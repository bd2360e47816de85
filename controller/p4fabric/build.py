"""Runs p4c, from PATH or else from its official image.

`python -m p4fabric.build NAME.p4` writes NAME.json and NAME.p4info.txtpb beside it. Without a
file, from a checkout's root, it compiles p4src into the package's data.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from finsy.proto import p4i
from google.protobuf import text_format

from p4fabric.pipelines import V1MODEL

_COMPILER = "p4c-bm2-ss"
_IMAGE = "p4lang/p4c"


def source_hash(sources: Path) -> str:
    """A hash of every file that the v1model program can include."""
    digest = hashlib.sha256()
    for path in sorted(sources.rglob("*.p4")):
        name = path.relative_to(sources)
        if name.parts[0] != "tna":
            digest.update(f"{name.as_posix()}\0{path.read_text(encoding='utf-8')}\0".encode())
    return digest.hexdigest()


def without_source_info(node: object) -> object:
    if isinstance(node, dict):
        return {k: without_source_info(v) for k, v in node.items() if k != "source_info"}
    if isinstance(node, list):
        return [without_source_info(item) for item in node]
    return node


def _compiler(sources: Path, out: Path, library: Path | None) -> list[str]:
    if shutil.which(_COMPILER):
        return [_COMPILER]
    if not shutil.which("docker"):
        sys.exit(f"Compiling the P4 needs {_COMPILER} on PATH, or Docker to run {_IMAGE}.")
    return [
        *("docker", "run", "--rm", "--user", f"{os.getuid()}:{os.getgid()}"),
        *("--volume", f"{sources}:{sources}:ro", "--volume", f"{out}:{out}"),
        *(("--volume", f"{library}:{library}:ro") if library else ()),
        *("--workdir", str(sources), _IMAGE, _COMPILER),
    ]


def _run(command: Sequence[str], directory: Path) -> str:
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    messages = result.stdout + result.stderr
    if result.returncode:
        sys.exit(f"{messages}{command[0]} failed with status {result.returncode}.")
    return messages


@dataclass(frozen=True)
class Compiled:
    program: Any  # BMv2's JSON, without source_info
    p4info: str
    compiler: str

    def save(self, config: Path, p4info: Path) -> None:
        config.write_text(json.dumps(self.program, separators=(",", ":")) + "\n")
        p4info.write_text(self.p4info)


def compile_v1model(sources: Path, *arguments: str, library: Path | None = None) -> Compiled:
    """Run p4c in `sources`, with arguments that end in the main file's name.

    `library` is the full path of p4src, from which the program can then include <lib/NAME.p4>.
    """
    if library:
        arguments = ("-I", str(library), "-I", str(library / "v1model"), *arguments)
    with tempfile.TemporaryDirectory() as temporary:
        out = Path(temporary)
        compiler = _compiler(sources, out, library)
        program, p4info = out / "out.json", out / "p4info.txtpb"
        _run([*compiler, "-o", str(program), "--p4runtime-files", str(p4info), *arguments], sources)
        version = _run([*compiler, "--version"], sources).strip().splitlines()[-1]
        source = without_source_info(json.loads(program.read_text()))
        return Compiled(source, p4info.read_text(), version)


def build(sources: Path, destination: Path) -> None:
    compiled = compile_v1model(sources, "--Werror", "-I", "v1model", "v1model/main.p4")
    compiled.save(destination / "fabric.json", destination / "p4info.txtpb")
    # The text is for people, and takes a thousand times as long to parse.
    p4info = text_format.Parse(compiled.p4info, p4i.P4Info())
    (destination / "p4info.binpb").write_bytes(p4info.SerializeToString(deterministic=True))
    provenance = {"source_sha256": source_hash(sources), "compiler": compiled.compiler}
    (destination / "build.json").write_text(json.dumps(provenance, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser("python -m p4fabric.build", description=__doc__)
    parser.add_argument("source", nargs="?", type=Path)
    parser.add_argument("--library", type=Path, help="the folder p4src, for its building blocks")
    options = parser.parse_args()
    if source := options.source:
        if not source.is_file() or source.suffix != ".p4":
            parser.error(f"{source} is not a .p4 file")
        library = options.library and options.library.resolve()
        if library and not (library / "lib").is_dir():
            parser.error(f"{options.library} is not p4src: it has no folder lib")
        compiled = compile_v1model(source.parent.resolve(), f"./{source.name}", library=library)
        compiled.save(source.with_suffix(".json"), source.with_suffix(".p4info.txtpb"))
    elif Path("p4src").is_dir():
        build(Path("p4src").resolve(), V1MODEL)
    else:
        parser.error("name a .p4 file, or run this from the root of a checkout")


if __name__ == "__main__":
    main()
