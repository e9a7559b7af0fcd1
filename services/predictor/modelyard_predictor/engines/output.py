"""An engine's output, and the cause of its end in it."""

import re
import time
from collections import deque
from itertools import takewhile

import structlog

log = structlog.get_logger()

_ERROR = re.compile(r"error|failed|exception|assert", re.IGNORECASE)
# vLLM's, such as `(Worker pid=7) ERROR 01-31 12:00:00 [executor.py:9] `.
_PREFIX = re.compile(r"(\(\S+ pid=\d+\) ?)?((?P<level>[A-Z]+) [\d-]+ [\d:]+ \[\S+\] ?)?")
_EXCEPTION = re.compile(r"[\w.]*(Error|Exception): \S")
# What came earlier than this before the last line, the engine survived.
_SECONDS_OF_DYING = 120
_LINES_OF_A_MESSAGE = 6


class Output:
    def __init__(self) -> None:
        self._lines: deque[tuple[float, str]] = deque(maxlen=2000)

    def add(self, line: str) -> None:
        (log.warning if _ERROR.search(line) else log.debug)("engine output", line=line)
        prefix = _PREFIX.match(line)
        assert prefix is not None
        if prefix["level"] not in ("DEBUG", "INFO", "WARNING"):
            self._lines.append((time.monotonic(), line[prefix.end() :]))

    def cause(self) -> str:
        """The first exception, since each of vLLM's processes adds one that only points at the one before."""
        timed = list(self._lines)
        lines = [line for at, line in timed if at > timed[-1][0] - _SECONDS_OF_DYING]
        for index, line in enumerate(lines):
            if _EXCEPTION.match(line):
                rest = takewhile(lambda more: more.startswith(" "), lines[index + 1 : index + _LINES_OF_A_MESSAGE])
                return " ".join(part.strip() for part in (line, *rest))
        errors = [line.strip() for line in lines[-50:] if _ERROR.search(line)] or lines[-1:]
        return " | ".join(errors[:2] + errors[2:][-2:])
