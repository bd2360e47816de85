"""A ticker that lives as long as a `with` block."""

import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from p4fabric_lab.errors import RunError

_P4FABRIC = sys.executable, "-P", "-c", "from p4fabric_lab.cli import main; main()"


@contextmanager
def ticker_process(sockets: Mapping[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    """`sockets` are by interface. They listen when the block starts."""
    with subprocess.Popen(
        [*_P4FABRIC, "ticker", *(f"{interface}={each}" for interface, each in sockets.items())],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C at the shell is not for it
    ) as process:
        try:
            if not process.stdout or not process.stdout.readline():
                raise RunError(f"the ticker did not start: status {process.wait()}")
            yield process
        finally:
            process.kill()
