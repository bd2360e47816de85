"""`p4fabric bundle`."""

import os
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from p4fabric.tofino.bundle import MANIFEST, Manifest, bundle_files
from p4fabric_lab.console import print_line
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.results.folder import write_file
from p4fabric_lab.tofino.compiler import DoesNotFitError, compile_profile, compiler_version
from p4fabric_lab.tofino.profiles import load_profile


def make_bundle(name: str, pipes: Literal[2, 4], folder: Path) -> None:
    profile = load_profile(name)
    _prepare(folder)
    manifest = Manifest(
        profile=Path(name).stem,
        generation=profile.tofino,
        pipes=pipes,
        features=profile.features,
        compiler=compiler_version(),
    )
    print_line(f"Compiling {name} for Tofino {profile.tofino}", stderr=True)
    try:
        compiled = compile_profile(profile, pipes)
    except DoesNotFitError as refusal:
        raise DoesNotFitError(f"{name} does not fit Tofino {profile.tofino}: {refusal}") from None
    for file, content in bundle_files(manifest, compiled.program).items():
        write_file(folder / file, content)
    print_line(f"{folder}: {compiled.stages} of {manifest.chip.stages} stages")


def _is_bundle(folder: Path) -> bool:
    """Other tools write a bundle.json too."""
    try:
        Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, ValidationError):
        return False
    return True


def _prepare(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not _is_bundle(folder):
            raise BadInputError(f"--out: {folder} holds files, and is not a former bundle")
    except OSError as error:
        raise BadInputError(f"--out: {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise BadInputError(f"--out: {folder}: no permission to write here")
