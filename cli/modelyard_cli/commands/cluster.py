"""`render` and `doctor`: the operator's commands."""

import sys
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

import modelyard
from modelyard_cli.options import Id
from modelyard_cli.output import Exit, JsonFlag, out, print_json, printable

if TYPE_CHECKING:
    from modelyard._domain.record import Record
    from modelyard._runtime.settings import Settings

app = typer.Typer()

Part = StrEnum("Part", "bus store cluster")
_STYLES = {"ok": "green", "skipped": "dim", "warning": "yellow", "failed": "red"}


@app.command()
def render(id: Id, as_json: JsonFlag = False) -> None:
    """Print a submission's InferenceService, or its Deployment and Service, under the settings given here."""
    import yaml

    from modelyard_deployer.backend import plan
    from modelyard_deployer.cluster import template
    from modelyard_deployer.cluster.settings import ClusterSettings

    settings = ClusterSettings.load()
    resource = template.render(plan(_record(id, settings), settings.serving_classes), settings)
    if resource["kind"] == "Deployment":
        resource = {"apiVersion": "v1", "kind": "List", "items": [resource, template.render_service(resource)]}
    if as_json:
        print_json(resource)
    else:
        dumper = type("Dumper", (yaml.SafeDumper,), {"ignore_aliases": lambda *_: True})
        yaml.dump(resource, sys.stdout, dumper, sort_keys=False)


@app.command()
def doctor(
    parts: Annotated[list[Part] | None, typer.Argument(help="What to check; by default, everything.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Check the bus, the store and the cluster, and say what to fix."""
    from modelyard._runtime.logging import configure_logging
    from modelyard_cli.doctor import examine

    configure_logging("doctor", "error")
    findings = []
    for part in parts or list(Part):
        for finding in examine(part):
            findings.append({"part": part, **asdict(finding)})
            if not as_json:
                outcome = (f"{finding.outcome:8}", _STYLES[finding.outcome])
                fix = f"\n{'':16}fix: {finding.fix}" if finding.fix else ""
                out.print(Text.assemble(outcome, f"{part:8}", printable(finding.message), fix), soft_wrap=True)
    if as_json:
        print_json({"items": findings, "next": None})
    raise typer.Exit(Exit.FAILURE if any(finding["outcome"] == "failed" for finding in findings) else Exit.OK)


def _record(id: str, settings: "Settings") -> "Record":
    """From the gateway, except in a service's container, which has credentials for the bus and no key."""
    if (settings.gateway_url and settings.api_key) or "nats_url" not in settings.model_fields_set:
        with modelyard.Client() as client:
            return client.get(id)
    import asyncio

    from modelyard_cli.operator_bus import operator_bus

    async def read() -> "Record | None":
        async with operator_bus(settings) as bus:
            return await bus.record(id)

    if (record := asyncio.run(read())) is None:
        raise modelyard.NotFound(f"there is no submission {id}")
    return record
