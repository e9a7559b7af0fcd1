"""Bytes that a person or a foreign program wrote, read as text or JSON."""

import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from modelyard._domain.errors import InvalidInput

MAX_JSON_DEPTH = 32
_PASTED_FORMS = {
    r"^```": "remove the Markdown fence",
    r"^[ \t]*/[/*]": "JSON has no comments, and those of YAML and TOML start with #",
    r"(^ *|[:=])\xa0|\xa0=": "replace the non-breaking space with a plain one",
}


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """Opens a user's file, or standard input for `-`. What goes wrong in the block is said of that file."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            yield file
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}", code="unreadable_file") from None
    except InvalidInput as error:
        raise InvalidInput([f"{path}: {reason}" for reason in error.reasons], code=error.code) from None


def read_limited(file: BinaryIO, limit: int) -> bytes:
    """All of a file or a pipe, without reading on past the limit."""
    data = file.read(limit + 1)
    if len(data) > limit:
        raise InvalidInput(f"it is over the limit of {limit / 2**20:g} MiB", code="too_large")
    return data


def decode_text(data: bytes) -> str:
    """Any Unicode form, with line ends as `\\n`. A guess at a code page would misread silently."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        message = f"line {line}: this is not UTF-8; save it as UTF-8 (in a spreadsheet, as CSV UTF-8)"
        raise InvalidInput(message, code="not_text") from None


def pasting_fault(text: str) -> str | None:
    """For a text that did not parse. A parser's own message for these points at another line, or names no cause."""
    for pattern, cause in _PASTED_FORMS.items():
        if found := re.search(pattern, text, re.MULTILINE):
            line = text.count("\n", 0, found.start()) + 1
            return f"line {line}: {cause}"
    return None


def join_text_parts(content: Any) -> Any:
    """A validator for a message's content, which in OpenAI's format may be a list of parts."""
    if not isinstance(content, list):
        return content
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
        raise ValueError("only text parts are supported")
    return "\n".join(part["text"] for part in content)


def parse_json(data: bytes | str) -> Any:
    try:
        value = json.loads(data)
        _check_depth(value, MAX_JSON_DEPTH)
    except RecursionError:
        raise InvalidInput(f"the JSON is nested deeper than {MAX_JSON_DEPTH} levels", code="too_deep") from None
    except ValueError as error:
        raise InvalidInput(f"this is not JSON: {error}", code="not_json") from None
    return value


def _check_depth(value: Any, levels_left: int) -> None:
    if isinstance(value, dict | list):
        if not levels_left:
            raise RecursionError
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_depth(item, levels_left - 1)
    elif isinstance(value, str) and not value.isascii():
        value.encode()  # A lone surrogate is valid JSON, but could not be stored or sent on.
