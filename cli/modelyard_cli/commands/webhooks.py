from typing import Annotated, Literal

import typer
from rich.text import Text

import modelyard
from modelyard import Webhook
from modelyard_cli.output import Exit, JsonFlag, err, out, print_json, printable
from modelyard_cli.report import table

app = typer.Typer()
webhook = typer.Typer(help="Addresses that events are posted to. These need an admin key.", no_args_is_help=True)
app.add_typer(webhook, name="webhook")

WebhookId = Annotated[str, typer.Argument(metavar="ID", help="A webhook's id.")]


@webhook.command()
def add(
    url: Annotated[str, typer.Argument(help="Where to post.")],
    type: Annotated[list[str] | None, typer.Option(help="Only such events, as in 'rollout.*'. Repeatable.")] = None,
    project: Annotated[list[str] | None, typer.Option(help="Only this project's events. Repeatable.")] = None,
    format: Annotated[Literal["standard", "slack"], typer.Option(help="The shape of the body.")] = "standard",
    as_json: JsonFlag = False,
) -> None:
    """Post events to an address from now on. It prints the id, and the signing secret, which cannot be shown again."""
    with modelyard.Client() as client:
        added = client.add_webhook(url, types=type or (), projects=project or (), format=format)
    if as_json:
        print_json(added)
    else:
        print(f"id      {added.id}\nsecret  {added.secret}")


@webhook.command("list")
def list_webhooks(as_json: JsonFlag = False) -> None:
    """List the webhooks, and whether their receivers take what they are sent."""
    with modelyard.Client() as client:
        found = list(client.webhooks())
    if as_json:
        print_json({"items": found, "next": None})
        return
    columns = ["ID", "URL", "FORMAT", "TYPES", "PROJECTS", "PENDING", "DELIVERY"]
    out.print(table(columns, map(_row, found)) if found else "No webhooks.")


@webhook.command()
def remove(id: WebhookId, as_json: JsonFlag = False) -> None:
    """Remove a webhook, and drop its pending events."""
    with modelyard.Client() as client:
        removed = client.remove_webhook(id)
    if as_json:
        print_json(removed)
    else:
        print(f"{removed.id} is removed" + (f" (pending events dropped: {removed.pending})" if removed.pending else ""))


@webhook.command()
def test(id: WebhookId, as_json: JsonFlag = False) -> None:
    """Send one test event. It exits 1 unless the receiver takes it."""
    with modelyard.Client() as client:
        attempt = client.test_webhook(id)
    if as_json:
        print_json(attempt)
    elif not attempt.error:
        print(f"The receiver answered {attempt.status}.")
    if attempt.error:
        err.print(printable(f"error: the receiver did not take it: {attempt.error}"), style="red", soft_wrap=True)
        raise typer.Exit(Exit.FAILURE)


def _row(hook: Webhook) -> list[str | Text]:
    if hook.failing_since:
        delivery = Text(printable(f"failing since {hook.failing_since.astimezone():%F %R %Z}: {hook.error}"), "red")
    else:
        delivery = Text(f"last at {hook.last_delivered.astimezone():%F %R %Z}" if hook.last_delivered else "none yet")
    filters = [", ".join(names) or "all" for names in (hook.types, hook.projects)]
    return [hook.id, hook.url, hook.format, *filters, str(hook.pending), delivery]
