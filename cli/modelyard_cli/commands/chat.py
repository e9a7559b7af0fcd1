import io
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

import typer

import modelyard
from modelyard_cli.output import JsonFlag, err, print_json, printable

app = typer.Typer()

# A reply that never ends by itself would fill the context, and leave no room for a second turn.
_DEFAULT_MAX_TOKENS = 256


@app.command()
def chat(
    model: Annotated[str, typer.Argument(metavar="ID", help="A deployed model's id, or an alias.")],
    message: Annotated[str | None, typer.Argument(help="One message. Without it, each line read is a turn.")] = None,
    system: Annotated[str | None, typer.Option(help="A system message.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The longest reply.", show_default="256")] = None,
    temperature: Annotated[float | None, typer.Option(help="Overrides the submission's.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Talk to a model, with its replies streamed. Ctrl-D ends the conversation."""
    history = [{"role": "system", "content": system}] if system else []
    with modelyard.Client() as client:
        # Asked first, so that a wrong name or status is reported before anything has been typed.
        served = client.request("GET", f"/v1/models/{quote(model, safe='', errors='replace')}")
        own_limit = None
        with suppress(modelyard.Forbidden):  # An app's key reads no records.
            own_limit = client.get(served["root"]).submission.generation_params.max_output_tokens
        default = min(_DEFAULT_MAX_TOKENS, (served["max_model_len"] or sys.maxsize) // 4)
        params: dict[str, Any] = {"max_tokens": max_tokens or own_limit or default, "truncation": "auto"}
        params |= {} if temperature is None else {"temperature": temperature}
        for text in _lines() if message is None else [message]:
            history.append({"role": "user", "content": text})
            history.append({"role": "assistant", "content": _reply(client, model, history, params, as_json)})


def _lines() -> Iterator[str]:
    is_interactive = sys.stdin.isatty() and sys.stdout.isatty()
    if is_interactive:
        with suppress(ImportError):
            import readline  # noqa: F401  Importing it gives `input` line editing.
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    with suppress(EOFError):
        while True:
            if text := input("you> " if is_interactive else "").strip():
                yield text


def _reply(
    client: "modelyard.Client", model: str, history: list[dict[str, str]], params: dict[str, Any], as_json: bool
) -> str:
    """Drops the oldest turns from `history` when they no longer fit, and says so."""
    reply, oldest = "", 1 if history[0]["role"] == "system" else 0
    for piece in client.stream_chat(model, history, **params):
        if piece.truncated_messages and not reply:
            del history[oldest : oldest + piece.truncated_messages]
            err.print("(the oldest turns no longer fit, and are left out)", style="dim")
        reply += piece
        if not as_json:
            print(printable(piece), end="", flush=True)
    if as_json:
        print_json({"role": "assistant", "content": reply})
    else:
        print(flush=True)
    return reply
