"""What the studies found, as sections for a terminal or a page, and as rows for JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from p4fabric_lab.console import Grid
from p4fabric_lab.reproductions import Claim
from p4fabric_lab.reproductions._figures import shown
from p4fabric_lab.results.parts import Line, Part, Section, Tone
from p4fabric_lab.studies.attempt import Attempt

_FIGURES = "paper", "ours"


def held_and_made(attempts: Sequence[Attempt]) -> tuple[int, int]:
    holds = [claim.holds for attempt in attempts for claim in attempt.claims]
    return sum(holds), len(holds)


def tally(attempts: Sequence[Attempt]) -> str:
    return "{} of {}".format(*held_and_made(attempts))


def by_system(attempts: Sequence[Attempt]) -> dict[str, list[Attempt]]:
    systems: dict[str, list[Attempt]] = {}
    for attempt in attempts:
        systems.setdefault(attempt.chosen.system, []).append(attempt)
    return systems


def claim_cells(claim: Claim) -> tuple[str, ...]:
    """The metric, the paper's figure, ours, and the criterion."""
    figures = (
        value or "not measured" if value is None or isinstance(value, str) else shown(value)
        for value in (claim.paper, claim.ours)
    )
    return claim.metric, *figures, claim.criterion


def remarks(attempt: Attempt) -> list[Line]:
    """What to know before reading its figures."""
    scaled = attempt.chosen.study.scaled
    lines = [Line(f"Scaled: {scaled}")] if scaled else []
    return [*lines, Line(f"{attempt.gap}.", "warning")] if attempt.gap else lines


def cautions(attempts: Sequence[Attempt]) -> Iterator[tuple[Attempt, str]]:
    """What is missing, and what a study itself warns of."""
    for attempt in attempts:
        if attempt.gap:
            yield attempt, attempt.gap
        for part in attempt.parts:
            if isinstance(part, Line) and part.tone == "warning":
                yield attempt, part.text


def section(attempt: Attempt) -> Section:
    rows = [(*claim_cells(claim), "yes" if claim.holds else "NO") for claim in attempt.claims]
    claims = [Grid(("metric", *_FIGURES, "criterion", "holds"), rows, _FIGURES)] if rows else []
    title = f"{attempt.chosen.experiment}: {attempt.chosen.study.title}"
    return Section(title, [*remarks(attempt), *claims, *attempt.parts])


def overview(attempts: Sequence[Attempt]) -> Section:
    """The tally, by system, every shortfall, and what is missing."""
    held, made = held_and_made(attempts)
    tone: Tone = "good" if held == made > 0 else "warning"
    parts: list[Part] = [Line(f"{tally(attempts)} claims hold.", tone)]
    rows = [(tally(own), own[0].chosen.paper) for own in by_system(attempts).values()]
    parts.append(Grid(("hold", "paper"), rows, ("hold",)))
    short = [
        (attempt.chosen.experiment, *claim_cells(claim))
        for attempt in attempts
        for claim in attempt.claims
        if not claim.holds
    ]
    if short:
        parts.append(Grid(("falls short", "metric", *_FIGURES, "criterion"), short, _FIGURES))
    if doubts := [(attempt.chosen.experiment, why) for attempt, why in cautions(attempts)]:
        parts.append(Grid(("missing or in doubt", "why"), doubts))
    return Section("In all", parts)


def json_rows(attempts: Sequence[Attempt]) -> Iterator[dict[str, object]]:
    """A row for each claim, and one more for a study that was not done."""
    for attempt in attempts:
        study = attempt.chosen.study
        gap = [Claim(study.title, "", None, False, attempt.gap)] if attempt.gap else []
        for claim in (*attempt.claims, *gap):
            yield {"experiment": attempt.chosen.experiment, **asdict(claim), "scaled": study.scaled}
