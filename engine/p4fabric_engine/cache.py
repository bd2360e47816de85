"""Compiled code on disk, under a hash of all that it was made from."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("P4FABRIC_CACHE") or platformdirs.user_cache_path("p4fabric"))


@cache
def source_digest() -> str:
    """A hash of the engine's own source."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def cached(inputs: object, build: Callable[[], bytes]) -> bytes:
    """What `build` returns, from the disk if it has been built from the same `inputs`."""
    name = hashlib.sha256(repr((source_digest(), inputs)).encode()).hexdigest()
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
