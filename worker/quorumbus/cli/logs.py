"""The log of a long-running command, on stderr: lines for people, or one JSON object a line."""

import json
import logging
import sys
import threading
import traceback
from typing import Any

from quorumbus import times
from quorumbus.cli.terminal import safe

log = logging.getLogger("quorumbus")
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class TextLines(logging.Formatter):
    """Only a record's first line begins at the margin, so that no key or error can pass for a record."""

    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{_time_of(record)} {record.levelname} {record.name}: {safe(record.getMessage().rstrip())}"]
        if record.exc_info and record.exc_info[1]:
            for part in traceback.format_exception(record.exc_info[1]):
                is_frame = part.lstrip(" |").startswith('File "')
                lines += [
                    f"  {safe(line)}" for line in (part.splitlines() if is_frame else [part.strip("\n")])
                ]
        return "\n".join(lines)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": _time_of(record),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info and record.exc_info[1]:
            line["exception"] = self.formatException(record.exc_info)
        for name, value in vars(record).items():
            if name not in _STANDARD_FIELDS:
                line.setdefault(name, value if value is None or isinstance(value, str | int) else str(value))
        return json.dumps(line)


class _Handler(logging.StreamHandler[Any]):
    def handleError(self, record: logging.LogRecord) -> None:
        """A call with the wrong arguments would otherwise print a traceback around the format."""
        if not isinstance(sys.exception(), OSError):
            self.emit(logging.makeLogRecord(vars(record) | {"msg": repr(record.msg), "args": None}))


def configure(log_format: str, level: str) -> None:
    """Also takes in all that Python would print by itself: warnings, and exceptions that nothing caught."""
    handler = _Handler()
    handler.setFormatter(JsonLines() if log_format == "json" else TextLines())
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: log.critical("stopped by an error", exc_info=error)
    threading.excepthook = lambda told: log.error("a thread failed", exc_info=told.exc_value)
    sys.unraisablehook = lambda told: log.warning("an error was ignored", exc_info=told.exc_value)


def _time_of(record: logging.LogRecord) -> str:
    return times.format_instant(int(record.created * 1000))
