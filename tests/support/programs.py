"""The P4 programs in tests/programs. p4c's output is committed, so tests run without p4c.

`make p4` rebuilds it, by running this module.
"""

import hashlib
import json
import re
from pathlib import Path

from p4fabric.build import compile_v1model

SOURCES = Path(__file__).parent.parent / "programs"
COMPILED = SOURCES / "compiled"
LIBRARY = Path(__file__).parents[2] / "p4src"


def _source_hash(name):
    """With the building blocks that it includes."""
    text = (SOURCES / f"{name}.p4").read_text(encoding="utf-8")
    if blocks := re.findall(r"#include <(lib/.+)>", text):
        text += "".join(
            (LIBRARY / each).read_text("utf-8") for each in [*blocks, "v1model/cells.p4"]
        )
    return hashlib.sha256(text.encode()).hexdigest()


def config_of(name):
    """The BMv2 JSON."""
    config = (COMPILED / f"{name}.json").read_bytes()
    assert json.loads(config)["source_sha256"] == _source_hash(name), "stale: run `make p4`"
    return config


def p4info_of(name):
    """The P4Info, as text."""
    return (COMPILED / f"{name}.txtpb").read_text()


if __name__ == "__main__":
    for source in sorted(SOURCES.glob("*.p4")):
        compiled = compile_v1model(SOURCES, source.name, library=LIBRARY)
        compiled.program["source_sha256"] = _source_hash(source.stem)
        compiled.save(COMPILED / f"{source.stem}.json", COMPILED / f"{source.stem}.txtpb")
