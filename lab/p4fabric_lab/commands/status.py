"""`p4fabric status`: asks a daemon how it is."""

import ssl
from pathlib import Path

import httpx
from pydantic import ValidationError

from p4fabric_lab.console import print_line
from p4fabric_lab.errors import BadInputError, RunError
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.monitoring.health import Health
from p4fabric_lab.monitoring.summary import (
    health_tiles,
    problem_lines,
    storage_line,
    trouble_sections,
)
from p4fabric_lab.monitoring.token import read_token
from p4fabric_lab.results.terminal import print_section

_MOST_ROWS = 50


def print_status(url: str, token_file: Path | None, ca: Path | None, output_format: str) -> bool:
    """Whether all is well."""
    health = _fetch(url if "://" in url else f"http://{url}", token_file, ca)
    problems, troubles = problem_lines(health), trouble_sections(health, _MOST_ROWS)
    is_well = not (health.problems or health.storage.error or troubles)
    if output_format == "json":
        print(health.model_dump_json(indent=2))
        return is_well
    tiles = ", ".join(f"{tile.value} {tile.label}" for tile in health_tiles(health))
    print_line(f"p4fabric {health.version}: {tiles}.", "green" if is_well else "yellow")
    print_line(storage_line(health).text)
    for line in problems:
        print_line(line.text, "yellow")
    for section in troubles:
        print_section(section)
    return is_well


def _fetch(url: str, token_file: Path | None, ca: Path | None) -> Health:
    token = token_file and read_token(token_file, Place.of("--token-file"))
    try:
        trusted = ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise BadInputError(f"--ca: {ca} is not a PEM certificate: {error.strerror}") from None
    try:
        response = httpx.get(
            f"{url.rstrip('/')}/api/v1/status",
            headers={"authorization": f"Bearer {token}"} if token else {},
            verify=trusted,
            trust_env=False,
        )
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError) as error:
        raise BadInputError(f"{url}: not an HTTP address: {error}") from None
    except httpx.HTTPError as error:
        raise RunError(f"no daemon answers at {url}: {error}") from None
    if response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
        raise RunError(f"{url} needs its token; give it with --token-file")
    try:
        return Health.model_validate_json(response.content)
    except ValidationError:
        raise RunError(f"{url} answered {response.status_code}, and not as p4fabric does") from None
