"""How long PFC stopped which links."""

from p4fabric.units import format_time
from p4fabric_lab.console import Grid
from p4fabric_lab.results.parts import Line, Part, Section, counted
from p4fabric_lab.views import Run

ORDER = 65

_LINKS_SHOWN = 5
_HEADERS = ("link", "pauses", "paused", "of the run")


def view(run: Run) -> Section | None:
    if "pauses" not in run.database.names:
        return None
    run_ns = max(1, run.outcome.simulated_ns)
    # Packets go on arriving after the end, and so do pauses.
    links = run.database.rows(
        f"""
        select node || '->' || peer || if(priority = 'high', ', high priority', '') as link,
               count(*) as pauses,
               sum(least(duration_ns, {run_ns} - time_ns))::bigint as paused_ns
        from pauses where time_ns < {run_ns} group by link order by paused_ns desc, link
        """
    )
    count, paused_ns = (sum(link[key] for link in links) for key in ("pauses", "paused_ns"))
    share = paused_ns / (run_ns * 2 * len(run.experiment.topology.links))
    deadlocks = run.database.rows("select place from findings where kind = 'deadlock'")
    parts: list[Part] = [Line(f"Deadlock: {row['place']}.", "warning") for row in deadlocks]
    if links:
        rows = [
            [link, f"{pauses:,}", format_time(time_ns), f"{time_ns / run_ns:.1%}"]
            for link, pauses, time_ns in (each.values() for each in links[:_LINKS_SHOWN])
        ]
        summary = (
            f"{counted(count, 'pause')} stopped {counted(len(links), 'link')} for "
            f"{format_time(paused_ns)} in all, which is {share:.2%} of all links' time."
        )
        parts += [Line(summary), Grid(_HEADERS, rows, _HEADERS[1:])]
    else:
        parts.append(Line("No link was paused.", "good"))
    data = {"pauses": count, "paused_ns": paused_ns, "share": share, "deadlocks": len(deadlocks)}
    return Section("PFC", parts, {"pfc": data})
