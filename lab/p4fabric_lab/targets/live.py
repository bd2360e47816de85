"""The `live` target: the engine's switches in real time, between Mininet's hosts."""

from functools import partial

from p4fabric_lab.targets.emulation import run_emulated

run = partial(run_emulated, "live")
