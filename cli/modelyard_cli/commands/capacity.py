from collections.abc import Iterator

import typer
from rich.text import Text

import modelyard
from modelyard._domain.capacity import Capacity, ModelUse
from modelyard_cli.output import JsonFlag, err, out, print_json
from modelyard_cli.report import coloured, plain, size, table

app = typer.Typer()


@app.command()
def capacity(as_json: JsonFlag = False) -> None:
    """Show what uses memory and disk, and what waits."""
    with modelyard.Client() as client:
        found = client.capacity()
    for gap in found.unknown:
        err.print(plain(f"warning: {gap}"), style="yellow")
    if as_json:
        print_json(found)
        return
    for name, words in _totals(found):
        out.print(Text.assemble((f"{name:9}", "bold"), words))
    if found.models:
        out.print()
        has_gpus = any(model.gpus for model in found.models)
        header = ["ID", "STATUS", "RESERVED", "IN USE", "FILES", "FILES KEPT", *["GPUS"] * has_gpus]
        out.print(table(header, ([*_row(model), *[_gpus(model)] * has_gpus] for model in found.models)))
    if found.waiting:
        rows = [[each.id, each.stage, str(each.position or ""), each.reason] for each in found.waiting]
        out.print()
        out.print(table(["WAITING", "STAGE", "PLACE", "WHY"], rows))


def _totals(found: Capacity) -> Iterator[tuple[str, str]]:
    if memory := found.memory:
        yield (
            "memory",
            f"{size(int(memory.reserved))} of {size(memory.limit)} reserved, {size(memory.used or 0)} in use",
        )
    for name, pool in (("GPUs", found.gpus), ("servers", found.places)):
        if pool:
            yield name, f"{pool.reserved:g} of {pool.limit} taken"
    if disk := found.disk:
        stored = sum(model.bytes for model in found.models)
        yield "disk", f"{size(disk.free)} of {size(disk.total)} free; the artifacts have {size(stored)}"


def _row(model: ModelUse) -> list[str | Text]:
    due = model.teardown_due and f"until {model.teardown_due.astimezone():%F %R %Z}"
    return [
        model.id,
        coloured(model.condition) + (", with a twin" if model.servers > 1 else ""),
        *(size(count) if count else "-" for count in (model.memory_reserved, model.memory_used, model.bytes)),
        due or ", ".join(model.holds),
    ]


def _gpus(model: ModelUse) -> str:
    return f"{model.gpus:g}" + (f", on {' and '.join(model.devices)}" if model.devices else "")
