"""A daemon in the test's own process, with one of the engine's switches and a user's app."""

import asyncio
from contextlib import asynccontextmanager

from p4fabric_lab.benchmarks._daemon_process import write_config
from p4fabric_lab.benchmarks._farm import Farm
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.serve import daemon as daemon_module
from p4fabric_lab.serve.config import load_config
from p4fabric_lab.serve.daemon import Daemon

FABRIC = {"topology": {"star": {"hosts": 2, "rate": "10Mbps", "delay": "1ms"}}}
CRASHES = """
from p4fabric.app import App
class Crashes(App):
    async def serve(self, fabric):
        raise ValueError("no luck")
"""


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


async def until(condition):
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.01)


def test_a_crashed_app_is_a_problem_of_the_primary_until_a_reload_mends_it(tmp_path, monkeypatch):
    monkeypatch.setattr(daemon_module, "_FIRST_PAUSE_S", 600)

    async def scenario():
        async with running(tmp_path, CRASHES) as daemon:
            health = daemon._monitor._state.health
            await until(lambda: daemon._events["app_crashes"])
            assert (health().role, health().ready) == ("primary", False)
            assert "ValueError: no luck" in health().problems[0]
            (tmp_path / "app.py").write_text(CRASHES.replace("raise", "return"))
            await daemon.reload()
            await until(lambda: health().ready)
            assert not health().problems

    asyncio.run(scenario())
