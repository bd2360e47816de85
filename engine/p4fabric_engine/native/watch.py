"""A log of every value that a few words of memory take, as a logic analyser would keep it."""

from typing import Annotated

from p4fabric_engine.native.kernels import EntryPoint, cold_kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.native.log import Log, append
from p4fabric_engine.native.machine import move_bytes
from p4fabric_engine.native.records import Array, Record

WATCHED_WORDS = 4


class Sighting(Record):
    time_ps: int
    label: int
    words: Annotated[Array[int], Inline(WATCHED_WORDS)]


class Watch(Record):
    words: Array[int]
    log: Log  # null until it is started
    last: Annotated[Sighting, Inline()]


_SIGHTING_BYTES = Sighting.size()


@EntryPoint
def start_watch(watch: Watch, address: int, log: Log, label: int, now_ps: int) -> None:
    """It logs the present value too."""
    watch.words, watch.log, watch.last.label = address, log, label  # type: ignore[assignment]
    watch.last.words[0] = ~watch.words[0]
    note_change(watch, now_ps)


@cold_kernel
def note_change(watch: Watch, now_ps: int) -> None:
    if not watch.log:
        return
    last, differences = watch.last, 0
    for index in range(WATCHED_WORDS):
        differences |= last.words[index] ^ watch.words[index]
        last.words[index] = watch.words[index]
    if differences:
        last.time_ps = now_ps
        move_bytes(append(watch.log, _SIGHTING_BYTES), last.address, _SIGHTING_BYTES)
