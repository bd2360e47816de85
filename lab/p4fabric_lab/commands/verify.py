"""`p4fabric verify`: a proof that the fabric is one big switch, or packets that refute it."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from p4fabric.verify.big_switch import Verdict, verify
from p4fabric.verify.changes import Changes, compare
from p4fabric.verify.packets import TCP, UDP
from p4fabric.verify.snapshot import Snapshot
from p4fabric.verify.witness import Witness
from p4fabric_lab.cli.common import ReportFormat
from p4fabric_lab.console import Grid, print_grid, print_line
from p4fabric_lab.results.folder import check_file_destination, write_file
from p4fabric_lab.results.parts import counted
from p4fabric_lab.snapshots import check_replaceable, open_source, snapshot_text

_NAMES_LISTED = 4
_REROUTINGS_LISTED = 40
_PROTOCOLS = {TCP: "tcp", UDP: "udp"}


def show_verdict(
    source: str,
    overrides: Sequence[str],
    save: Path | None,
    before: str | None,
    output_format: ReportFormat,
) -> bool:
    """Whether it is proved."""
    if save:
        check_file_destination(save, "--save")
        check_replaceable(save)
    take, take_earlier = open_source(source, overrides), before and open_source(before, ())
    snapshot = take()
    verdict = verify(snapshot)
    changes = compare(take_earlier(), snapshot) if take_earlier else None
    if save:
        write_file(save, snapshot_text(snapshot))
    if output_format == ReportFormat.json:
        answer = {"proved": not verdict.count, "unread": _unread(snapshot), **asdict(verdict)}
        print(json.dumps(answer | (asdict(changes) if changes else {}), indent=2))
    else:
        _print_verdict(snapshot, verdict)
        if changes:
            _print_changes(changes)
    return not verdict.count


def _unread(snapshot: Snapshot) -> list[str]:
    return [name for name in snapshot.topology.switches if name not in snapshot.switches]


def _print_verdict(snapshot: Snapshot, verdict: Verdict) -> None:
    entries = sum(len(rows) for tables in snapshot.switches.values() for rows in tables.values())
    print_line(f"Read {entries:,} entries from {len(snapshot.switches):,} of the switches.")
    if unread := _unread(snapshot):
        print_line(f"These did not answer, or run another program: {_some(unread)}.")
    if not verdict.count:
        print_line("Proved: the fabric acts as one big switch, for every packet and path.", "bold")
        return
    print_line(f"Not one big switch: {counted(verdict.count, 'violation')}.", "bold")
    print_line()
    rows = [(v.kind, v.place, _packet(v.packet), _path(v.packet)) for v in verdict.violations]
    print_grid(Grid(("kind", "place", "a packet that shows it", "its path"), rows))
    if more := verdict.count - len(rows):
        print_line(f"and {more:,} more")


def _print_changes(changes: Changes) -> None:
    print_line()
    if changes.fates:
        headers = "packets for", "arrived", "now arrive", "such as", "from"
        rows = [
            (_some(f.hosts), f.before, f.after, _packet(f.packet), f.packet.path[0])
            for f in changes.fates
        ]
        print_grid(Grid(headers, rows))
    else:
        print_line("The same packets arrive as before.", "bold")
    print_line()
    if not changes.reroutings:
        print_line("No next hop has changed.")
        return
    moves = [
        (r.switch, _some(r.hosts), _some(r.before), _some(r.after)) for r in changes.reroutings
    ]
    print_grid(Grid(("at", "packets for", "went to", "now go to"), moves[:_REROUTINGS_LISTED]))
    if more := len(moves[_REROUTINGS_LISTED:]):
        print_line(f"and {more:,} more, which --format json lists")


def _some(names: Sequence[str]) -> str:
    more = len(names[_NAMES_LISTED:])
    return (", ".join(names[:_NAMES_LISTED]) or "none") + (f" and {more:,} more" if more else "")


def _packet(packet: Witness) -> str:
    protocol = _PROTOCOLS.get(packet.proto, f"protocol {packet.proto}")
    if packet.src_port is None:
        return f"{protocol} {packet.src_ip} > {packet.dst_ip}, without ports"
    return f"{protocol} {packet.src_ip}:{packet.src_port} > {packet.dst_ip}:{packet.dst_port}"


def _path(packet: Witness) -> str:
    return "->".join(packet.path) + ("" if packet.is_certain else ", if the switches so choose")
