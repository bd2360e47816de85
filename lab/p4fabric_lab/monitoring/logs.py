"""Log records on stderr: a JSON object a line, or plain words on a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime

from p4fabric_lab.console import printable

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


class Formatter(logging.Formatter):
    """Whatever a record was given as `extra` becomes a field."""

    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), record.getMessage()
        fields = {key: value for key, value in vars(record).items() if key not in _BUILT_IN}
        trace = self.formatException(record.exc_info) if record.exc_info else None
        if self._as_json:
            head = {"time": time, "level": level, "logger": record.name, "message": message}
            return json.dumps(head | fields | ({"exception": trace} if trace else {}), default=str)
        words = [time[11:23], f"{level:7}", message, *(f"{k}={v}" for k, v in fields.items())]
        return "\n".join(filter(None, (printable(" ".join(words)), trace)))


def configure_logging(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(as_json=not sys.stderr.isatty()))
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    # httpx would log the webhook's address.
    for library in ("httpx", "httpcore", "uvicorn"):
        logging.getLogger(library).setLevel(logging.WARNING)
