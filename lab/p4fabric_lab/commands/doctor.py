"""`p4fabric doctor`: what this machine can run, and how to get the rest."""

import os
import platform
import shutil
from dataclasses import dataclass
from importlib import import_module

from p4fabric_engine.cache import cache_folder
from p4fabric_lab.console import Grid, print_grid, print_line
from p4fabric_lab.errors import RunError

_LIBRARIES = ("numba", "llvmlite.binding", "finsy", "pyarrow", "duckdb")
_P4LANG_PACKAGES = "from p4lang's repository, https://build.opensuse.org/project/show/home:p4lang"


@dataclass(frozen=True)
class Check:
    """`remedy` is None when all is well."""

    name: str
    purpose: str
    found: str
    remedy: str | None


def examine_machine() -> None:
    libraries = _check_libraries()
    checks = [
        libraries,
        _check_cache(),
        _check_program(
            "p4c",
            "p4c",
            "rebuilding the P4 (a build is included)",
            f"apt install p4lang-p4c {_P4LANG_PACKAGES}; or docker pull p4lang/p4c",
        ),
        _check_program(
            "BMv2",
            "simple_switch_grpc",
            "running the P4 on the reference switch",
            f"apt install p4lang-bmv2 {_P4LANG_PACKAGES}; or docker pull p4lang/behavioral-model",
        ),
        _check_program("Mininet", "mn", "emulated networks, as root", "apt install mininet"),
    ]
    rows = [(c.name, "no" if c.remedy else "yes", c.purpose, c.found) for c in checks]
    print_grid(Grid(("component", "ready", "for", "found"), rows))
    print_line()
    for check in checks:
        if check.remedy:
            print_line(f"{check.name}: {check.remedy}")
    if libraries.remedy:
        raise RunError("the sim target cannot run on this machine")
    print_line("The sim target is ready, and needs nothing else. Try: p4fabric run demo", "green")


def _check_libraries() -> Check:
    name, purpose = "libraries", "the sim target"
    for library in _LIBRARIES:
        try:
            import_module(library)
        except (ImportError, OSError) as error:
            return Check(name, purpose, f"{library}: {error}", "install p4fabric again with pip")
    return Check(name, purpose, f"Python {platform.python_version()} on {platform.machine()}", None)


def _check_cache() -> Check:
    cache = cache_folder()
    existing = next(path for path in (cache, *cache.parents) if os.access(path, os.F_OK))
    is_usable = existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)
    remedy = None if is_usable else "set P4FABRIC_CACHE to a folder that you can write to"
    return Check("cache", "compiling only on the first run", str(cache), remedy)


def _check_program(name: str, command: str, purpose: str, remedy: str) -> Check:
    path = shutil.which(command)
    return Check(name, purpose, path or f"no {command} on PATH", None if path else remedy)
