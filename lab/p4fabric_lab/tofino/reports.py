"""What the compiler last said of each profile, and the table that the docs make of that."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pcpp import Action, OutputDirective, Preprocessor

from p4fabric.tofino.chips import CHIPS
from p4fabric_lab.tofino.compiler import DoesNotFitError, compile_profile, compiler_version
from p4fabric_lab.tofino.profiles import P4SRC, SHELL, Profile, load_profile, ready_profiles

TABLE = P4SRC.parent / "docs" / "tofino-profiles.md"
PIPES = 2  # which changes only the CPU's port number
_REPORTS = SHELL / "reports"


@dataclass(frozen=True)
class Report:
    source_sha256: str
    compiler: str
    refusal: str | None = None
    stages: int = 0
    resources: dict[str, tuple[int, int]] = field(default_factory=dict)
    crcs: list[dict[str, Any]] = field(default_factory=list)


class _OwnSources(Preprocessor):
    def on_include_not_found(self, *_: object) -> None:
        """The architecture's files come with the compiler."""
        raise OutputDirective(Action.IgnoreAndPassThrough)


def source_hash(profile: Profile, shell: Path = SHELL) -> str:
    """Of the tokens that the preprocessor leaves: no comments, and no other feature's code."""
    preprocessor = _OwnSources()
    preprocessor.add_path(str(shell))
    for name, value in profile.macros(PIPES).items():
        preprocessor.define(f"{name} {value}")
    preprocessor.parse((shell / "main.p4").read_text("utf-8"), str(shell / "main.p4"))
    words = (token.value.strip() for token in iter(preprocessor.token, None))
    return hashlib.sha256(" ".join(filter(None, words)).encode()).hexdigest()


def p4info_path(name: str) -> Path:
    return _REPORTS / f"{name}.p4info.txtpb"


def stored_report(name: str) -> Report | None:
    path = _REPORTS / f"{name}.json"
    return Report(**json.loads(path.read_text())) if path.exists() else None


def is_stale(name: str) -> bool:
    report = stored_report(name)
    return not report or report.source_sha256 != source_hash(load_profile(name))


def refresh(name: str) -> None:
    profile = load_profile(name)
    origin = source_hash(profile), compiler_version()
    try:
        compiled = compile_profile(profile, PIPES)
    except DoesNotFitError as refusal:
        report = Report(*origin, refusal=str(refusal))
        p4info_path(name).unlink(missing_ok=True)
    else:
        report = Report(*origin, None, compiled.stages, compiled.resources, compiled.crcs)
        p4info_path(name).write_bytes(compiled.program.p4info)
    (_REPORTS / f"{name}.json").write_text(json.dumps(asdict(report), indent=2) + "\n")


def breach(profile: Profile, report: Report) -> str | None:
    """How a report differs from what its profile promises."""
    if profile.stages is None:
        return None if report.refusal else f"it fits, so give it `stages: {report.stages}`"
    if report.refusal:
        return f"it does not fit: {report.refusal}"
    if report.stages > profile.stages:
        return f"it takes {report.stages} stages, and its budget is {profile.stages}"
    return None


def table() -> str:
    fitting: list[dict[str, str]] = []
    refused: list[dict[str, str]] = []
    compilers = set()
    for name in ready_profiles():
        if not (report := stored_report(name)):
            continue
        profile = load_profile(name)
        compilers.add(report.compiler)
        row = {"Profile": f"`{name}`", "Tofino": str(profile.tofino), "Holds": profile.about}
        if report.refusal:
            row["Reason"] = f"`{report.refusal.replace('|', '/').replace('`', '')}`"
        else:
            shares = {"Stages": (report.stages, CHIPS[profile.tofino].stages), **report.resources}
            row |= {unit: f"{used:,} of {most:,}" for unit, (used, most) in shares.items()}
        row["Source"] = f"`{report.source_sha256[:8]}`"
        (refused if report.refusal else fitting).append(row)
    return "\n".join(
        [
            "# Tofino profiles\n",
            f"`make tofino` writes this page from p4c-barefoot {', '.join(sorted(compilers))}'s",
            "reports. The compiler is the only judge: no profile has run on the model or a switch.",
            "Each profile also routes, and figures are for one pipe. See [tofino.md](tofino.md).\n",
            *_markdown(fitting),
            *(["## What does not fit\n", *_markdown(refused)] if refused else []),
        ]
    )


def _markdown(rows: list[dict[str, str]]) -> list[str]:
    header = list(rows[0]) if rows else []
    lines = [header, ["---"] * len(header), *(list(row.values()) for row in rows)]
    return [*(f"| {' | '.join(cells)} |" for cells in lines), ""]
