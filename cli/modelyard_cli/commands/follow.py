from datetime import datetime
from typing import Annotated, Any

import typer
from rich.text import Text

import modelyard
from modelyard._domain.events import details_of, result_of
from modelyard_cli.options import Id, OptionalId
from modelyard_cli.output import JsonFlag, out, print_json, printable
from modelyard_cli.report import coloured, plain

app = typer.Typer()

_LEVEL_STYLES = {"warning": "yellow", "error": "red", "critical": "red"}
_LINE_FIELDS = ("time", "level", "service", "event", "submission_id")


@app.command()
def watch(
    id: OptionalId = None,
    type: Annotated[str | None, typer.Option(help="Only such events: status.changed, or verdict.*")] = None,
    follow: Annotated[bool, typer.Option(help="Keep waiting for more; otherwise print the history.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Print events: a submission's from its first until it is torn down, or everyone's from now on."""
    with modelyard.Client() as client:
        for event in client.events(id, type=type, follow=follow):
            if as_json:
                print_json(event.data)
            else:
                out.print(_event_line(event), soft_wrap=True)
            if id and follow and event.type == "status.changed" and event.data.get("status") == "torndown":
                return


@app.command()
def logs(
    id: Id,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep waiting for more.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Print what every service logged about a submission."""
    with modelyard.Client() as client:
        for line in client.logs(id, follow=follow):
            if as_json:
                print_json(line)
            else:
                out.print(_log_line(line), soft_wrap=True)


def _clock(instant: Any) -> Text:
    try:
        return Text(f"{datetime.fromisoformat(instant).astimezone():%H:%M:%S}", style="dim")
    except (TypeError, ValueError, OverflowError):
        return Text(" " * 8)


def _event_line(event: "modelyard.Event") -> Text:
    data = event.data
    words = [_clock(data.get("time")), plain(event.submission_id), Text(printable(event.type), style="bold")]
    if result := result_of(data):
        words.append(coloured(result))
    words += map(plain, details_of(data))
    return Text("  ").join(words)


def _log_line(line: dict[str, Any]) -> Text:
    message = Text(printable(str(line.get("event", ""))), style=_LEVEL_STYLES.get(str(line.get("level")), "bold"))
    details = [plain(f"{name}={value}") for name, value in line.items() if name not in _LINE_FIELDS]
    return Text("  ").join([_clock(line.get("time")), plain(f"{line.get('service', '')!s:9}"), message, *details])
