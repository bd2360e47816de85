"""`p4fabric query FOLDER` for the SQL on stdin, within limits of memory and time."""

import os
import resource
import signal
import sys
from pathlib import Path

from p4fabric_lab.commands.query import query_result
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.monitoring.limits import MAX_QUERY_MEMORY_BYTES, QUERY_TIMEOUT_S

_MAX_MESSAGE_CHARACTERS = 2000
_LIMITS = {"threads": "2", "memory_limit": f"{MAX_QUERY_MEMORY_BYTES // 2}B"}

if __name__ == "__main__":
    os.nice(10)
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_QUERY_MEMORY_BYTES, MAX_QUERY_MEMORY_BYTES))
    signal.alarm(QUERY_TIMEOUT_S + 1)  # in case the daemon dies first
    try:
        query_result(Path(sys.argv[1]), sys.stdin.read(), sys.argv[2], _LIMITS)
    except BadInputError as error:
        print(str(error)[:_MAX_MESSAGE_CHARACTERS], file=sys.stderr)
        sys.exit(2)
