"""A submission's stages as rows that a terminal redraws."""

import time
from typing import Any

from rich.console import Group, RenderableType
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from modelyard import Record
from modelyard_cli.output import printable
from modelyard_cli.report import coloured, describe_verdict, describe_wait, plain

_MARKS = {"passed": ("✓", "green"), "failed": ("✗", "red"), "inconclusive": ("?", "yellow"), "measured": ("•", "")}
_Row = tuple[RenderableType, RenderableType, RenderableType]


def _stage_of(record: Record, verdict: str) -> str:
    return next((stage.name for stage in record.plan if stage.verdict == verdict), verdict)


class Board:
    def __init__(self, record: Record) -> None:
        self.is_live = True
        # The latest `progress` event.
        self.progress: dict[str, Any] = {}
        self._spinner = Spinner("dots", style="cyan")
        self._record = record
        self._stage_began = time.monotonic()

    def update(self, record: Record) -> None:
        if record.stage != self._record.stage:
            self._stage_began = time.monotonic()
        self._record = record

    def __rich__(self) -> RenderableType:
        record = self._record
        past = {*(stage.name for stage in record.stages), *(_stage_of(record, name) for name in record.verdicts)}
        past |= {record.failure.stage} if record.failure else set()
        to_come = {_stage_of(record, name) for name in record.awaiting}
        to_come |= {"deploy"} if record.stage == "quantize" else set()
        grid = Table.grid(padding=(0, 1))
        grid.add_column(width=1)
        grid.add_column(width=8)
        grid.add_column(width=8, justify="right", style="dim")
        grid.add_column()
        for stage in dict.fromkeys([*(planned.name for planned in record.plan), "teardown"]):
            if stage == record.stage and (self.is_live or stage not in record.verdicts):
                mark, duration, detail = self._running(record)
            elif stage in to_come:
                mark, duration, detail = Text("·", style="dim"), "", ""
            elif stage in past:
                mark, duration, detail = _ended(record, stage)
            else:
                continue
            grid.add_row(mark, stage, duration, detail)
        return Group(Text.assemble((record.id, "bold"), "  ", coloured(record.status)), grid)

    def _running(self, record: Record) -> _Row:
        if not self.is_live:
            return "…", "", Text("not finished yet", style="dim")
        duration, progress = f"{time.monotonic() - self._stage_began:.0f} s", self.progress
        if record.waiting:
            return self._spinner, duration, Text(printable(describe_wait(record.waiting)), style="yellow")
        if progress.get("stage") != record.stage or not progress.get("total"):
            return self._spinner, duration, ""
        bar = Table.grid(padding=(0, 1))
        share = f"{progress['done'] / progress['total']:4.0%} {progress['label']}"
        bar.add_row(ProgressBar(progress["total"], progress["done"], width=20), plain(share))
        return self._spinner, duration, bar


def _ended(record: Record, stage: str) -> _Row:
    duration = "".join(f"{entry.seconds:.1f} s" for entry in record.stages if entry.name == stage)
    if record.failure and record.failure.stage == stage:
        return Text(*_MARKS["failed"]), duration, plain(record.failure.message)
    verdicts = {name: verdict for name, verdict in record.verdicts.items() if _stage_of(record, name) == stage}
    outcome = next((verdict.outcome for verdict in verdicts.values() if verdict.outcome != "passed"), "passed")
    detail = "; ".join(verdict.reason or describe_verdict(verdict) for verdict in verdicts.values())
    return Text(*_MARKS[outcome]), duration, Text(printable(detail), style="dim", no_wrap=True, overflow="ellipsis")
