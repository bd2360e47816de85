"""`p4fabric doctor`: what this machine can run, and how to get the rest."""

import os
import platform
import shutil
from dataclasses import dataclass
from importlib import import_module

from p4fabric_engine.cache import cache_folder
from p4fabric_lab.console import Grid, print_grid, print_line
from p4fabric_lab.errors import RunError
from p4fabric_lab.targets.emulation.requirements import (
    BMV2,
    P4LANG_PACKAGES,
    SHELL_PACKAGES,
    missing_packages,
    obstacle,
)

_LIBRARIES = ("numba", "llvmlite.binding", "finsy", "pyarrow", "duckdb")
_P4C = "p4c-bm2-ss"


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
        _check_p4c(),
        _check_target("live", "the engine between Mininet's hosts", "mnexec"),
        _check_target("bmv2", "the reference switch in Mininet", BMV2),
        _check_shell_tools(),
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


def _check_p4c() -> Check:
    path = shutil.which(_P4C)
    remedy = f"apt install p4lang-p4c {P4LANG_PACKAGES}; or docker pull p4lang/p4c"
    purpose = "rebuilding the P4 (a build is included)"
    return Check("p4c", purpose, path or f"no {_P4C} on PATH", None if path else remedy)


def _check_target(target: str, purpose: str, program: str) -> Check:
    found = shutil.which(program) or f"no {program} on PATH"
    return Check(f"{target} target", purpose, found, obstacle(target))


def _check_shell_tools() -> Check:
    found = ", ".join(filter(shutil.which, SHELL_PACKAGES)) or "none"
    return Check("shell's tools", "traffic at the prompt", found, missing_packages(SHELL_PACKAGES))
