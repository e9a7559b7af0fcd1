"""What every command shares: the two output streams, `--json` and the exit statuses."""

import json
import os
import sys
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated

import typer
from pydantic_core import to_jsonable_python
from rich.console import Console, ConsoleOptions, ConsoleRenderable, RenderHook, RenderResult
from rich.segment import Segment

# A pipe or a log has no edge, and an id or a path that is folded at one cannot be searched for.
_WIDTH = None if os.isatty(1) or "COLUMNS" in os.environ else 1000


@dataclass
class _Unpadded:
    parts: list[ConsoleRenderable]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        text = "".join(segment.text for part in self.parts for segment in console.render(part, options))
        yield Segment("\n".join(line.rstrip(" ") for line in text.split("\n")))


class _UnpaddedUnlessTerminal(RenderHook):
    """rich pads each line of a table to the table's width, which a file or a diff would show."""

    def process_renderables(self, renderables: list[ConsoleRenderable]) -> list[ConsoleRenderable]:
        return renderables if out.is_terminal else [_Unpadded(renderables)]


# Markup is off, because names, reasons and replies are users' text. Style with `rich.text.Text`.
out = Console(markup=False, highlight=False, emoji=False, width=_WIDTH)
out.push_render_hook(_UnpaddedUnlessTerminal())
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else on standard output.")]


class Exit(IntEnum):
    OK = 0
    FAILURE = 1
    USAGE = 2
    GATE_FAILED = 3
    TIMED_OUT = 4
    INTERRUPTED = 130


def print_json(value: object) -> None:
    """One value on one line, so that a stream of them is JSON Lines."""
    sys.stdout.write(json.dumps(to_jsonable_python(value, inf_nan_mode="null")) + "\n")
    sys.stdout.flush()


def printable(text: str) -> str:
    """Users' and models' text, without the control characters that would drive the terminal."""
    return "".join(
        char if char in "\n\t" or not (char < " " or "\x7f" <= char <= "\x9f") else "\ufffd" for char in text
    )
