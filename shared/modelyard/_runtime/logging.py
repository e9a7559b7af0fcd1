"""structlog set-up: readable on a terminal, JSON elsewhere, and never a secret."""

import logging
import os
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

_SECRET_NAME = re.compile(r"(_TOKEN|_KEY|_PASSWORD|_SECRET)$")
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")
_SHORTEST_SECRET = 8

LogSink = Callable[[Mapping[str, Any]], None]


class _Output(structlog.WriteLogger):
    def msg(self, message: str) -> None:
        with suppress(OSError):  # A full disk costs the line, not the work.
            super().msg(message)

    debug = info = warning = error = critical = exception = msg


def redactor() -> Callable[[str], str]:
    """A function that hides the secrets in this process's environment, and credentials in URLs."""
    secrets = [
        value for name, value in os.environ.items() if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
    ]

    def redact(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, "***")
        return _URL_CREDENTIALS.sub("***@", text) if "@" in text else text

    return redact


def configure_logging(service: str, level: str = "info", sink: LogSink | None = None) -> None:
    """Log to standard error. `sink` also gets each line, after redaction."""
    redact = redactor()

    def finish(_logger: object, _method: str, line: EventDict) -> EventDict:
        line = {key: redact(value) if isinstance(value, str) else value for key, value in line.items()}
        line.setdefault("service", service)
        if sink is not None:
            sink(line)
        return line

    processors: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        structlog.processors.format_exc_info,
        finish,
    ]
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(timestamp_key="time", exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    output = _Output(sys.stderr)
    structlog.configure(
        processors=[*processors, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: output,
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=processors))
    logging.basicConfig(level=logging.WARNING, handlers=[libraries], force=True)
