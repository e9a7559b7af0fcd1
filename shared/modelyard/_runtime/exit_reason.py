"""Why a process ended, which it says in the last line of its log."""

import json
import os
from contextlib import suppress
from pathlib import Path

_TAIL_BYTES = 2**16


def exit_reason(log: str) -> str:
    line = _last_line(log)
    with suppress(ValueError, KeyError, TypeError):
        fields = json.loads(line)
        return f"{fields['event']}: {fields['error']}" if "error" in fields else str(fields["event"])
    return line or "it logged nothing"


def last_code(log: str) -> str | None:
    """The code of the error that it ended with, if it logged one."""
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(_last_line(log))["code"])
    return None


def exit_reason_in(file: Path) -> str:
    return exit_reason(tail_of(file))


def tail_of(file: Path, start: int = 0) -> str:
    """The end of a log, and nothing of it before the byte `start`."""
    with suppress(OSError), file.open("rb") as log:
        log.seek(max(start, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
        return log.read().decode(errors="replace")
    return ""


def _last_line(log: str) -> str:
    return log.strip().rpartition("\n")[2]
