"""Finds the modules of a package, so that adding one needs no entry in a shared list."""

import pkgutil
from importlib import import_module
from types import ModuleType

from p4fabric_lab.errors import BadInputError, suggest


def plugin_names(package: str) -> list[str]:
    """As users write them: the module `calendar_queues` is `calendar-queues`."""
    modules = pkgutil.iter_modules(import_module(package).__path__)
    return [module.name.replace("_", "-") for module in modules if not module.name.startswith("_")]


def load_plugin(package: str, name: str, noun: str) -> ModuleType:
    if name not in (names := plugin_names(package)):
        raise BadInputError(f"there is no {noun} {name!r}; {suggest(name, names)}")
    return import_module(f"{package}.{name.replace('-', '_')}")
