"""The main job: submit a model, follow it, report, and tear it down."""

from contextlib import suppress
from typing import Any

from rich.panel import Panel
from rich.text import Text

from modelyard import Client, ModelyardError, Record
from modelyard_cli.evidence import show_worst, why_it_failed
from modelyard_cli.launcher.home import Connection
from modelyard_cli.output import err, out, printable
from modelyard_cli.progress import wait_with_progress
from modelyard_cli.report import report, require_removed

_SAMPLE_QUESTION = "What is the capital of France?"
_SAMPLE_TOKENS = 48
_INTERRUPTED_TEARDOWN_SECONDS = 10.0
_TEARDOWN_SECONDS = 900.0


def try_model(connection: Connection, submission: dict[str, Any], *, show_report: bool) -> Record:
    with Client(connection.gateway_url, connection.api_key) as client:
        # Without its request id, which could name a model that this run did not make and must not tear down.
        submission_id = client.submit(submission | {"request_id": None}).id
        try:
            record = wait_with_progress(client, submission_id, until="verdicts")
            sample = _sample_reply(client, record) if show_report and record.status == "deployed" else None
            worst = why_it_failed(client, record)
        except BaseException:
            # If this is cut short too, the next stack in this home finishes it.
            with suppress(ModelyardError), err.status("Cleaning up"):
                client.teardown(submission_id, reason="the run was interrupted")
                client.wait(submission_id, timeout=_INTERRUPTED_TEARDOWN_SECONDS)
            raise
        client.teardown(submission_id, reason="the run ended")
        with err.status("Tearing down"):
            record = client.wait(submission_id, timeout=_TEARDOWN_SECONDS)
    if show_report:
        out.print(report(record), *([sample] if sample else []))
        show_worst(worst)
    require_removed(record)
    return record


def _sample_reply(client: Client, record: Record) -> Panel:
    try:
        reply = Text(printable(client.chat(record.id, _SAMPLE_QUESTION, temperature=0, max_tokens=_SAMPLE_TOKENS)))
    except ModelyardError as error:
        reply = Text(printable(f"No reply: {error.message}"), style="red")
    return Panel(reply, title=Text(_SAMPLE_QUESTION), title_align="left", expand=False)
