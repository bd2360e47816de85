"""This environment's commands, as processes."""

import json
import subprocess
import sysconfig
from contextlib import contextmanager
from pathlib import Path

SCRIPTS = Path(sysconfig.get_path("scripts"))
P4FABRIC = SCRIPTS / "p4fabric"


def write_scenario(folder, scenario):
    (folder / "s.yaml").write_text(json.dumps(scenario))
    return folder / "s.yaml"


def p4fabric(*arguments, **options):
    """However it ends. The options are those of `subprocess.run`."""
    return subprocess.run([P4FABRIC, *arguments], capture_output=True, text=True, **options)


def output_of(*command, **options):
    """What a command prints, which must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def started(*command, **options):
    """A process that ends with the block. The options are those of `subprocess.Popen`."""
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()
