"""The manual's commands, scenarios and links, held to the product."""

import os
import pkgutil
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from typer.main import get_command

from p4fabric_lab.cli import app
from p4fabric_lab.inputs.reference import reference
from p4fabric_lab.inputs.scenario import load_scenario
from support.command import SCRIPTS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
READY = {file.stem for file in (ROOT / "topologies").glob("*.yaml")}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(block):
    """The arguments of each line that runs p4fabric."""
    lines = re.findall(r'(?:"[^"]*"|\\\n|.)+', block)
    for words in (shlex.split(line.replace("\\\n", ""), comments=True) for line in lines):
        starts = [n for n, word in enumerate(words[:2]) if Path(word).name == "p4fabric"]
        if starts and words[0] in ("sudo", words[starts[0]]):
            arguments = words[starts[0] + 1 :]
            yield arguments[: arguments.index("&&")] if "&&" in arguments else arguments


def stories(page):
    """The blocks that make a result in the simulator, and then ask about it."""
    for block in blocks(page, "sh"):
        used = [arguments[0] for arguments in commands(block)]
        if used[:1] == ["run"] and set(used) - {"run", "sweep"} and "sudo" not in block:
            yield block


def by_name(page):
    return page.name


@pytest.mark.parametrize("page", PAGES, ids=by_name)
def test_commands_name_options_that_exist_and_scenarios_that_load(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    for name, *arguments in (each for block in blocks(page, "sh") for each in commands(block)):
        command = get_command(app).commands[name]
        if not command.context_settings.get("ignore_unknown_options"):
            known = {option for param in command.params for option in param.opts}
            assert {word for word in arguments if word.startswith("--")} <= known | {"--"}, name
        overrides = [value for flag, value in zip(arguments, arguments[1:]) if flag == "--set"]  # noqa: B905, RUF007
        is_ours = name in ("run", "shell") and (
            arguments[0] in READY or Path(arguments[0]).exists()
        )
        if is_ours and "$" not in "".join(overrides):
            assert load_scenario(arguments[0], overrides).experiment.topology.switches


@pytest.mark.parametrize("page", [page for page in PAGES if any(stories(page))], ids=by_name)
def test_a_run_and_the_questions_after_it_work_as_written(page, tmp_path):
    for folder in ("examples", "topologies"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    for block in blocks(page, "yaml"):
        if named := re.match(r"# (\S+\.yaml)\n", block):
            (tmp_path / named[1]).write_text(block)
    path = os.pathsep.join([str(SCRIPTS), os.environ["PATH"]])
    for block in stories(page):
        # What p4c makes of the examples is committed.
        script = re.sub(r"(?m)^(source |python -m p4fabric.build ).*", "", block)
        ran = subprocess.run(
            ["bash", "-e", "-c", script],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, ran.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=by_name)
def test_links_lead_somewhere(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("page", PAGES[2:], ids=by_name)
def test_the_librarys_names_exist(page):
    text = page.read_text()
    names = re.findall(r"`(p4fabric(?:_lab|_engine)?(?:\.\w+)+)`", text)
    for module, imported in re.findall(r"from (p4fabric\S*) import (.*)", text):
        names += [f"{module}:{name}" for name in imported.split(", ")]
    for name in names:
        assert pkgutil.resolve_name(name)


def test_every_command_and_ready_scenario_is_listed():
    commands = re.findall(r"`(?:p4fabric )?(\w+)", (ROOT / "docs/results.md").read_text())
    assert set(get_command(app).commands) <= set(commands)
    assert set(re.findall(r"`([\w-]+)`", (ROOT / "docs/scenarios.md").read_text())) >= READY


def test_the_reference_is_that_of_the_models():
    assert (ROOT / "docs/reference.md").read_text() == reference(), "stale: run `make reference`"
