"""A daemon in the test's own process, with one of the engine's switches and a user's app."""

import asyncio
import gc
import weakref
from contextlib import asynccontextmanager

from p4fabric_lab.benchmarks._daemon_process import write_config
from p4fabric_lab.benchmarks._farm import Farm
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.serve import daemon as daemon_module
from p4fabric_lab.serve import garbage
from p4fabric_lab.serve.config import load_config
from p4fabric_lab.serve.daemon import Daemon
from support.waiting import until

FABRIC = {"topology": {"star": {"hosts": 2, "rate": "10Mbps", "delay": "1ms"}}}
CRASHES = """
from p4fabric.app import App
class Crashes(App):
    async def serve(self, fabric):
        raise ValueError("no luck")
"""
IDLES = CRASHES.replace("raise ", "")


@asynccontextmanager
async def running(folder, app):
    farm = Farm(scenario_from({**FABRIC, "duration": "1s"}, "test").experiment)
    (folder / "app.py").write_text(app)
    async with farm.serving() as switches:
        keys = {**FABRIC, "switches": switches, "apps": ["app.py"], "timeout": "300s"}
        write_config(folder / "serve.json", keys)
        daemon = Daemon(load_config(folder / "serve.json"), ())
        task = asyncio.create_task(daemon.run())
        try:
            yield daemon
        finally:
            daemon.stop()
            await task


def test_a_crashed_app_is_a_problem_of_the_primary_until_a_reload_mends_it(tmp_path, monkeypatch):
    monkeypatch.setattr(daemon_module, "_FIRST_PAUSE_S", 600)

    async def scenario():
        async with running(tmp_path, CRASHES) as daemon:
            health = daemon._monitor._state.health
            await until(lambda: daemon._events["app_crashes"])
            assert (health().role, health().ready) == ("primary", False)
            assert "ValueError: no luck" in health().problems[0]
            (tmp_path / "app.py").write_text(IDLES)
            await daemon.reload()
            await until(lambda: health().ready)
            assert not health().problems

    asyncio.run(scenario())


def test_a_former_term_is_freed_without_pythons_own_collections(tmp_path, monkeypatch):
    monkeypatch.setattr(garbage, "_PERIOD_S", 0.05)
    monkeypatch.setattr(garbage, "_PERIODS_PER_FULL", 10**9)

    async def scenario():
        async with running(tmp_path, IDLES) as daemon:
            await until(lambda: daemon._monitor._state.health().ready)
            former = weakref.ref(daemon._fabric.switches["s1"])
            gc.collect()  # which makes it old
            await daemon.reload()
            await until(lambda: former() is None)

    gc.disable()
    try:
        asyncio.run(scenario())
    finally:
        gc.enable()
