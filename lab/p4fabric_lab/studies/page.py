"""One page of the papers' figures beside ours."""

from collections.abc import Sequence

from p4fabric_lab.report.layout import render_with_script
from p4fabric_lab.results.parts import Chart, Tile
from p4fabric_lab.studies.attempt import Attempt
from p4fabric_lab.studies.summary import by_system, cautions, claim_cells, held_and_made, remarks

_SYSTEMS_IN_TITLE = 3


def render_studies(attempts: Sequence[Attempt], elapsed: str, footer: str) -> bytes:
    systems = by_system(attempts)
    held, made = held_and_made(attempts)
    done = sum(attempt.status == "done" for attempt in attempts)
    tiles = [
        Tile(f"{held} of {made}", "claims hold", "good" if held else "plain"),
        Tile(str(made - held), "fall short", "warning" if held < made else "plain"),
        Tile(
            f"{done} of {len(attempts)}",
            "experiments were completed",
            "warning" if done < len(attempts) else "plain",
        ),
        Tile(elapsed, "minutes and seconds in all"),
    ]
    return render_with_script(
        "studies/page.html.jinja",
        title=", ".join(systems) if len(systems) <= _SYSTEMS_IN_TITLE else "The papers",
        subtitle="reproduced by p4fabric",
        footer=footer,
        script_path=None,
        tiles=tiles,
        systems=systems,
        cautions=list(cautions(attempts)),
        shortfalls=[(a, claim) for a in attempts for claim in a.claims if not claim.holds],
        held_and_made=held_and_made,
        claim_cells=claim_cells,
        remarks=remarks,
        is_shown=lambda part: not isinstance(part, Chart) or part.figure,
    )
