"""The monitor over a daemon that tests play by hand."""

import asyncio
import json
import threading
import time
from contextlib import AsyncExitStack, contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx

from p4fabric.tables import Recorder
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.fields import validate
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.monitoring.monitor import Monitor
from p4fabric_lab.monitoring.plan import plan_monitor
from p4fabric_lab.monitoring.settings import MonitorSettings
from p4fabric_lab.monitoring.status import Status, SwitchStatus
from support.waiting import eventually

TOKEN = "0123456789abcdef"
BEARER = {"authorization": f"Bearer {TOKEN}"}


def plan_of(folder, tables=(), **config):
    (folder / "token").write_text(TOKEN + "\n")
    place = Place.of("fabric.yaml")
    config["http"] = {"listen": "127.0.0.1:0", **config.get("http", {})}
    return plan_monitor(validate(MonitorSettings, config, place), folder, place, tables)


@cache
def _demo_topology():
    return load_scenario("demo", []).experiment.topology


class PlayedDaemon:
    def __init__(self, tables):
        self.topology = _demo_topology()
        switches = [
            SwitchStatus(name, "127.0.0.1:9559", "ready") for name in self.topology.switches
        ]
        self.state = Status("primary", switches)
        self.measured = []
        self.recorder = Recorder(*tables)
        self.origin_ns = time.time_ns()
        self.reloads, self.config_error = 0, None

    def status(self):
        return self.state

    def measures(self):
        return self.measured

    async def reload(self):
        if self.config_error:
            raise BadInputError(self.config_error)
        self.reloads += 1

    def on_loop(self, job):
        async def call():
            job()

        asyncio.run_coroutine_threadsafe(call(), self.loop).result()

    def add(self, table, **row):
        columns = self.recorder._schemas[table].names
        row = dict.fromkeys(columns) | {"time_ns": time.time_ns() - self.origin_ns} | row
        self.on_loop(lambda: self.recorder.add(table, **row))


@contextmanager
def serving(folder, tables=(), **config):
    """Gives the daemon, which is the primary, with `http` as a client of its monitor."""
    daemon, plan, stack = PlayedDaemon(tables), plan_of(folder, tables, **config), AsyncExitStack()
    term = AsyncExitStack()
    daemon.loop = loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    async def start():
        daemon.monitor = await stack.enter_async_context(Monitor(plan, daemon))
        await stack.enter_async_context(term)
        await begin_term()

    async def begin_term():
        await term.aclose()
        await term.enter_async_context(daemon.monitor.recording(daemon.recorder, daemon.origin_ns))

    daemon.begin_term = lambda: asyncio.run_coroutine_threadsafe(begin_term(), loop).result()
    try:
        asyncio.run_coroutine_threadsafe(start(), loop).result()
        daemon.store, daemon.url = plan.folder, daemon.monitor.url
        # Loading the certificate authorities would take longer than most tests.
        with httpx.Client(base_url=daemon.url, trust_env=False, verify=False, timeout=300) as http:
            daemon.http = http
            eventually(lambda: http.get("/api/v1/status").json()["storage"]["written_rows"])
            yield daemon
    finally:
        asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def receiving(*first_answers):
    """A webhook's URL, and the notices that it accepts once `first_answers` are used up."""
    notices, answers = [], list(first_answers)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            notice = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if (status := answers.pop(0) if answers else 204) == 204:
                notices.append(notice)
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/hook", notices
        finally:
            server.shutdown()
