"""Compiled code on disk, under a hash of all that it was made from."""

import contextlib
import hashlib
import os
import re
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import platformdirs

_IMPORTED_S = time.time()
_PACKAGES = Path(__file__).parent.parent
_IMPORT = re.compile(r"^ *from (p4fabric_engine[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def cache_folder() -> Path:
    return Path(os.environ.get("P4FABRIC_CACHE") or platformdirs.user_cache_path("p4fabric"))


@cache
def source_digest(*modules: str) -> str:
    """A hash of some of the engine's modules, and of all that they import from the engine.

    A file that has changed since the engine was imported, as by an upgrade, may not be the code
    that runs. The hash is then one that no other process will look for.
    """
    sources: dict[Path, bytes] = {}
    waiting = list(modules)
    while waiting:
        path = _PACKAGES.joinpath(*waiting.pop().split("."))
        for file in (path.with_suffix(".py"), path / "__init__.py"):
            if file not in sources and file.is_file():
                sources[file] = file.read_bytes()
                waiting += _imports(file)
    if any(_IMPORTED_S < file.stat().st_mtime <= time.time() for file in sources):
        return os.urandom(32).hex()
    return hashlib.sha256(b"\0".join(sources[file] for file in sorted(sources))).hexdigest()


@cache
def _imports(file: Path) -> list[str]:
    """What may be modules, among its imports. To parse it would take longer than a short run."""
    found = []
    for package, names in _IMPORT.findall(file.read_text(encoding="utf-8")):
        found.append(package)
        if _PACKAGES.joinpath(*package.split(".")).is_dir():
            found += [f"{package}.{name}" for name in re.findall(r"\w+", names)]
    return found


def cached(inputs: object, build: Callable[[], bytes]) -> bytes:
    """What `build` returns, from the disk if it has been built from the same `inputs`."""
    name = hashlib.sha256(repr(inputs).encode()).hexdigest()
    path = cache_folder() / "objects" / f"{name}.o"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        checksum, content = stored[:32], stored[32:]
        # A file cut short by a crash would otherwise be run as machine code.
        if hashlib.sha256(content).digest() == checksum:
            return content
    content = build()
    # Without a cache that can be written, runs are slower and no less right.
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
            partial.write(hashlib.sha256(content).digest() + content)
        Path(partial.name).replace(path)
    return content
