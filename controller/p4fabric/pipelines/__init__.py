"""p4c's output for p4src. `make p4` rebuilds it; nobody edits it."""

from pathlib import Path

V1MODEL = Path(__file__).parent / "v1model"
