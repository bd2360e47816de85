"""The secret that the API asks for."""

import re
from pathlib import Path

from p4fabric_lab.inputs.place import Place, read_text
from p4fabric_lab.monitoring.limits import LEAST_TOKEN_CHARACTERS

_TOKEN = re.compile(rf"[!-~]{{{LEAST_TOKEN_CHARACTERS},1024}}")


def read_token(path: Path, place: Place) -> str:
    token = read_text(path, place).strip()
    if not _TOKEN.fullmatch(token):
        raise place.error(
            f"{path} must hold one word of at least {LEAST_TOKEN_CHARACTERS} ASCII characters; "
            "make one with: openssl rand -hex 32"
        )
    return token
