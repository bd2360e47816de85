"""How long the controller's loop stalls while FlowRadar decodes, in line and on threads."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from p4fabric_lab.benchmarks import Benchmark, Request

if TYPE_CHECKING:
    from p4fabric.decoding import Decoder

_EPOCHS = 2
_POLL_S = 0.001


def measure(request: Request) -> Iterator[Benchmark]:
    import numpy as np

    from p4fabric.decoding import Decoder, DecodingSettings, RealTimeDecoder
    from p4fabric.flows.network import decode_network
    from p4fabric_lab.flow_trials import fat_tree_trial

    trial = fat_tree_trial(8, 12_680, 4096, 0.01, np.random.default_rng(1))
    job = partial(decode_network, trial.flowsets, trial.neighbours)
    job()  # compiles
    patient = DecodingSettings.model_validate({"patience": "600s"})
    measures: dict[str, float] = {}
    for name, decoder in (("in_line", Decoder()), ("on_threads", RealTimeDecoder(patient))):
        epoch_ms, stall_ms = asyncio.run(_time(decoder, [job] * _EPOCHS))
        measures |= {f"{name}_epoch_ms": epoch_ms, f"{name}_longest_stall_ms": stall_ms}
    yield Benchmark("decoding", "Network-wide decoding of 12,680 flows on 80 switches", measures)


async def _time(decoder: "Decoder", jobs: Sequence[Callable[[], object]]) -> tuple[float, float]:
    async def decode_in_turn() -> None:
        for job in jobs:
            await decoder.decode(job)
            await asyncio.sleep(2 * _POLL_S)

    began_s, stall_s = time.perf_counter(), 0.0
    decoding = asyncio.create_task(decode_in_turn())
    while not decoding.done():
        slept_s = time.perf_counter()
        await asyncio.sleep(_POLL_S)
        stall_s = max(stall_s, time.perf_counter() - slept_s - _POLL_S)
    await decoding
    return round(1000 * (time.perf_counter() - began_s) / len(jobs)), round(1000 * stall_s, 1)
