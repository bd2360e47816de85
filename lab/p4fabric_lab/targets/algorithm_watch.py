"""Fails a run whose congestion control algorithm has raised an exception, or has given NaN."""

import sys
from typing import Self

from p4fabric_engine.hosts.traffic import Traffic
from p4fabric_lab.errors import RunError
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.programs import describe, place_of_failure
from p4fabric_lab.inputs.transport import Transport


class AlgorithmWatch:
    """Native code cannot pass an exception on, so Numba hands it to `sys.unraisablehook`."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._error: BaseException | None = None

    def __enter__(self) -> Self:
        self._former_hook, sys.unraisablehook = sys.unraisablehook, self._catch
        return self

    def __exit__(self, *_: object) -> None:
        sys.unraisablehook = self._former_hook

    def _catch(self, unraisable: "sys.UnraisableHookArgs") -> None:
        if self._transport.file and str(unraisable.object).startswith("<numba."):
            self._error = self._error or unraisable.exc_value
        else:
            self._former_hook(unraisable)

    def check(self, traffic: Traffic) -> None:
        file = self._transport.file
        place = Place.of(self._transport.kind)
        if file and isinstance(self._error, Exception):
            place = place_of_failure(self._error, file) or place
            raise RunError(place.says(describe(self._error)))
        if traffic.has_nan:
            raise RunError(place.says("it set a flow's rate or window to NaN, as 0 / 0 gives"))
