"""How much of the truth LossRadar found."""

from dataclasses import asdict

from p4fabric_lab.results.parts import Line, Part, Section, Tile, Tone, counted
from p4fabric_lab.results.score import score_losses
from p4fabric_lab.views import Run

ORDER = 40

_TITLE = "Score against the ground truth"


def view(run: Run) -> Section:
    if run.experiment.features.loss_radar is None:
        return Section(_TITLE, [], {"score": None})
    score = score_losses(run.database)
    covered = score.matched + score.missed
    tone: Tone = "warning" if score.missed or score.spurious else "good"
    parts: list[Part] = [
        Tile(f"{score.matched:,}", "of them located", tone),
        Line(
            f"The controller named {score.matched:,} of {counted(covered, 'lost packet')} and "
            f"their links: {score.missed:,} missed, {score.spurious:,} falsely reported.",
            tone,
        ),
    ]
    if score.uncovered:
        lost = f"Lost on a host's own link, which no meter covers: {score.uncovered:,} more."
        parts.append(Line(lost, "warning"))
    return Section(_TITLE, parts, {"score": asdict(score)})
