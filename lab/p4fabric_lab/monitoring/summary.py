"""A daemon's health in words, for the dashboard and for `p4fabric status`."""

from p4fabric.units import format_period, format_size, format_time_of_day
from p4fabric_lab.console import Grid
from p4fabric_lab.monitoring.health import Health
from p4fabric_lab.results.parts import Line, Section, Tile, Tone


def health_tiles(health: Health) -> list[Tile]:
    wanted = "ready" if health.role == "primary" else "standby"
    switches, links = len(health.switches), health.links
    good = sum(switch.is_well for switch in health.switches)
    up = links - len(health.down_links)
    tiles = [
        Tile(health.role, f"up for {format_period(max(round(health.uptime_ns, -9), 10**9))}"),
        Tile(f"{good:,} of {switches:,}", f"switches {wanted}", _tone(good == switches)),
    ]
    if health.role == "primary":
        tiles += [
            Tile(f"{up:,} of {links:,}", "links up", _tone(up == links)),
            Tile(
                f"{len(health.alerts):,}",
                "alert firing" if len(health.alerts) == 1 else "alerts firing",
                _tone(not health.alerts),
            ),
        ]
    return tiles


def _tone(is_good: bool) -> Tone:
    return "good" if is_good else "warning"


def problem_lines(health: Health) -> list[Line]:
    storage = health.storage
    problems = [*health.problems, storage.error]
    if storage.dropped_rows:
        problems.append(f"{storage.dropped_rows:,} rows could not be stored; `gaps` says when")
    return [Line(f"{text[0].upper()}{text[1:]}.", "warning") for text in problems if text]


def storage_line(health: Health) -> Line:
    storage = health.storage
    if health.role == "standby":
        return Line(f"A standby writes nothing to {storage.path}.")
    return Line(f"{storage.path} holds {format_size(storage.size_bytes)}.")


def trouble_sections(health: Health, most_rows: int) -> list[Section]:
    """The alerts that are firing, and the switches that are not as they should be."""
    alerts = [
        (format_time_of_day(each.since_ns), each.alert, each.place or "-", each.detail)
        for each in sorted(health.alerts, key=lambda each: -each.since_ns)
    ]
    switches = [
        (each.name, each.address, each.state, each.error or "-")
        for each in health.switches
        if not each.is_well
    ]
    sections = []
    for title, headers, rows in (
        ("Alerts", ("since", "alert", "place", "detail"), alerts),
        ("Switches that are not ready", ("switch", "address", "state", "error"), switches),
    ):
        more = [Line(f"... and {len(rows) - most_rows:,} more.")] if rows[most_rows:] else []
        if rows:
            sections.append(Section(title, [Grid(headers, rows[:most_rows]), *more]))
    return sections
