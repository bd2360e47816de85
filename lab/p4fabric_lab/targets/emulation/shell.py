"""Mininet's prompt, with a few commands of the fabric's own."""

import os
import sys

import duckdb
from mininet.cli import CLI
from mininet.log import lg

from p4fabric.units import format_rate, format_time
from p4fabric_lab.console import Grid, print_grid, print_line
from p4fabric_lab.errors import BadInputError, RunError
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.faults import LinkDown
from p4fabric_lab.inputs.nodes import find_host, find_port
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.results.database import Database
from p4fabric_lab.targets import Progress
from p4fabric_lab.targets.emulation.background import Background, in_background
from p4fabric_lab.targets.emulation.fabrics import new_fabric
from p4fabric_lab.targets.emulation.linux_tcp.iperf import measure_tcp
from p4fabric_lab.targets.reordering import buffer_tables

_IPERF_S = 3
_MAX_ROWS = 1000
_WELCOME = (
    "The fabric is up. Try: pingall, iperf {first} {last}, {first} ping -c3 {last}, "
    "query FROM flow_counts, help. Leave with exit."
)


def run(progress: Progress, target: str, experiment: Experiment) -> None:
    progress.stage("Building the network")
    with in_background(new_fabric(target, experiment, linux_hosts=True), progress) as background:
        prompt = Prompt(background)
        if experiment.runs_fabric:
            prompt.report_cabling()
        prompt.converse()
        progress.stage("Collecting the last epoch")
        background.finish()
        prompt.do_findings("")
        prompt.do_emulator("")


class Prompt(CLI):
    """Time 0 is when it is made."""

    identchars = f"{CLI.identchars}.-"

    def __init__(self, background: Background) -> None:
        self._fabric, self._background = background.fabric, background
        self._clock, self._injector = background.start()
        lg.handlers[0].setStream(sys.stdout)
        # Mininet passes its input on to a running command, which would eat a script's next lines.
        silence = os.fdopen(os.pipe()[0])
        stdin = sys.stdin if sys.stdin.isatty() else silence
        super().__init__(self._fabric.testbed.net, stdin=stdin)

    @classmethod
    def initReadline(cls) -> None:  # noqa: N802
        """Mininet's would keep a history file in root's home."""
        import readline  # noqa: F401

    def run(self) -> None:
        """Mininet calls this from its constructor. The prompt opens with `converse`."""

    def report_cabling(self) -> None:
        findings = self._background.tables()["findings"]
        faults = [row["detail"] for row in findings.to_pylist() if row["kind"] == "cabling"]
        for detail in faults:
            print_line(f"Link discovery: {detail}", "yellow")
        if not faults:
            print_line("Link discovery: the cabling matches the topology.", "green")

    def converse(self) -> None:
        if sys.stdin.isatty():
            hosts = self._fabric.topology.hosts
            print_line(_WELCOME.format(first=hosts[0].name, last=hosts[-1].name), "green")
            super().run()
            return
        for line in sys.stdin:
            if self.onecmd(self.precmd(line)):
                return

    def onecmd(self, line: str) -> object:
        try:
            return super().onecmd(line)
        except (BadInputError, RunError, duckdb.Error) as error:
            print_line(f"error: {' '.join(str(error).split())}", "red", stderr=True)
            return None
        finally:
            sys.stdout.flush()

    def do_switch(self, _line: str) -> None:
        """Not available here."""
        raise BadInputError("that is for OpenFlow switches, or iperf 2; try link, or iperf3 -u")

    do_dpctl = do_iperfudp = do_switch

    def do_link(self, line: str) -> None:
        """Cut a link, or mend it. The controller is not told.
        Usage: link node1 node2 up|down"""
        match line.split():
            case [node, peer, "up" | "down" as state]:
                port = find_port(self._fabric.topology, node, peer, Place.of("link"))
            case _:
                raise BadInputError("usage: link node1 node2 up|down")
        ends, injector = {port, port.reverse()}, self._injector

        def change() -> None:
            injector.faults = [
                fault
                for fault in injector.faults
                if not (isinstance(fault, LinkDown) and ends == set(fault.ports))
            ]
            if state == "down":
                injector.faults.append(LinkDown(tuple(ends)))
            injector.enforce(self._clock.now_ns)

        self._background.call(change)

    def do_iperf(self, line: str) -> None:
        """Measure bulk TCP with iperf3, by default from the first host to the last.
        Usage: iperf [client server]"""
        topology = self._fabric.topology
        names = line.split() or [topology.hosts[0].name, topology.hosts[-1].name]
        if len(names) != 2:
            raise BadInputError("usage: iperf [client server]")
        client, server = (self.mn[find_host(topology, n, Place.of("iperf")).name] for n in names)
        transfer = measure_tcp(client, server, _IPERF_S)
        print_line(
            f"{client} -> {server}: {format_rate(transfer.received_bps)}, "
            f"{transfer.retransmissions:,} retransmissions"
        )

    def do_query(self, line: str) -> None:
        """Run SQL on the controller's tables so far, such as losses and flow_counts.
        Usage: query SQL"""
        tables = self._background.tables()
        database = Database({**tables, **buffer_tables(self._fabric.buffers)})
        if not line:
            raise BadInputError(f"usage: query SQL; the tables are {', '.join(database.names)}")
        cursor = database.connection.execute(line)
        rows = [list(map(str, row)) for row in cursor.fetchmany(_MAX_ROWS)]
        print_grid(Grid([column[0] for column in cursor.description], rows))
        if cursor.fetchone():
            print_line(f"note: only the first {_MAX_ROWS:,} rows are shown", "yellow", stderr=True)

    def do_findings(self, _line: str) -> None:
        """List what the controller has reported so far."""
        findings = self._background.tables()["findings"]
        rows = [
            (format_time(row["time_ns"]), row["kind"], row["place"], row["detail"] or "")
            for row in findings.to_pylist()
        ]
        if rows:
            print_grid(Grid(("time", "kind", "place", "detail"), rows, ("time",)))
        else:
            print_line("The controller reported nothing.")

    def do_emulator(self, _line: str) -> None:
        """Say whether the emulator has kept up, or has lost packets itself."""
        health = self._background.health()
        print_line(health.verdict, "yellow" if health.overloaded else "green")
