"""How much of the truth LossRadar found."""

from dataclasses import asdict

from p4fabric_lab.results.parts import Line, Part, Section, Tile, Tone, counted
from p4fabric_lab.results.score import score_causes, score_losses
from p4fabric_lab.views import Run

ORDER = 40

_TITLE = "Score against the ground truth"
_LINKS = "SELECT coverage, count(*) // 2 AS links FROM loss_coverage GROUP BY ALL"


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
    causes = score_causes(run.database)
    if score.matched:
        right = sum(row["both"] for row in causes)
        parts.append(Line(f"It gave {right:,} of them the right cause.", tone))
    links = {row["coverage"]: row["links"] for row in run.database.rows(_LINKS)}
    if "none" in links:
        advice = "`loss_radar: {host_meters: true}` covers them"
        lost = f"; {score.uncovered:,} more were lost there" if score.uncovered else ""
        text = f"Not covered: {counted(links['none'], 'host link')}{lost}. {advice}."
        parts.append(Line(text, "warning" if score.uncovered else "plain"))
    if "black_box" in links:
        boxed = counted(links["black_box"], "link")
        parts.append(Line(f"A loss on the {boxed} of black boxes is put where it entered its box."))
    return Section(_TITLE, parts, {"score": asdict(score), "score_by_cause": causes})
