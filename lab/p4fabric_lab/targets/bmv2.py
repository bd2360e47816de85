"""The `bmv2` target: a stock simple_switch_grpc for each switch, in Mininet."""

from functools import partial

from p4fabric_lab.targets.emulation import run_emulated

run = partial(run_emulated, "bmv2")
