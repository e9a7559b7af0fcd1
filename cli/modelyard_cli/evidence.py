"""The evidence behind a quality score, for a terminal: its categories, and its worst rows."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table
from rich.text import Text

from modelyard import GradedReply, ModelyardError, Record
from modelyard._domain.comparison import Comparison
from modelyard._domain.headlines import sentence
from modelyard._domain.verdicts import QualityVerdict
from modelyard_cli.output import out, printable
from modelyard_cli.report import categories_table, figure, plain
from modelyard_cli.verdicts import footnotes, headline

if TYPE_CHECKING:
    from modelyard import Client

SHOWN = 5
EXCERPT = 300
# Where the output is a pipe, it has no width to fold at.
_WIDEST_CELL = 60


def show_quality(verdict: QualityVerdict, worst: Sequence[GradedReply]) -> None:
    headline("Quality", verdict)
    out.print(printable(sentence(verdict)))
    for name, bounds in (("score", verdict.interval), ("difference", verdict.difference_interval)):
        if bounds:
            out.print(f"95% interval of the {name}: {bounds[0]:.2f} to {bounds[1]:.2f}")
    out.print(categories_table(verdict.categories, verdict.baseline["categories"] if verdict.baseline else {}))
    show_worst(worst)
    footnotes(verdict)


def show_comparison(comparison: Comparison) -> None:
    out.print(categories_table(comparison.categories, comparison.baseline_categories))
    show_worst(comparison.worse)


def why_it_failed(client: "Client", record: Record) -> list[GradedReply]:
    if record.failure and record.failure.code == "quality_failed":
        with suppress(ModelyardError):  # They may be another's, or not kept.
            return client.replies(record.id, verdict="quality", worst=SHOWN)
    return []


def show_worst(worst: Sequence[GradedReply]) -> None:
    if rows := [row for row in worst if row.score < (1 if row.baseline_score is None else row.baseline_score)]:
        out.print(side_by_side(rows, EXCERPT))


def reply_cells(row: GradedReply, longest: int | None = None) -> Mapping[str, str]:
    def cut(text: str) -> str:
        if longest is None:
            return text
        text = re.sub(r"\n\s*\n", "\n", text)  # A broken model can write nothing but line breaks.
        return text if len(text) <= longest else f"{text[:longest]}..."

    cells = {"PROMPT": cut(row.prompt), "REPLY": cut(row.reply)}
    return cells if row.baseline_reply is None else cells | {"BASELINE'S REPLY": cut(row.baseline_reply)}


def side_by_side(rows: Sequence[GradedReply], longest: int | None = None) -> Table:
    grid = Table(box=box.HORIZONTALS, show_lines=True, pad_edge=False)
    for title in max((reply_cells(row) for row in rows), key=len, default={}):
        grid.add_column(title, overflow="fold", max_width=_WIDEST_CELL)
    for row in rows:
        about = ", ".join(filter(None, (f"row {row.id or row.row}", row.category, row.remark)))
        notes = [about, f"score {figure(row.score)}", f"score {figure(row.baseline_score)}"]
        texts = zip(reply_cells(row, longest).values(), notes, strict=False)
        grid.add_row(*(Text.assemble(plain(text), "\n", (printable(note), "dim")) for text, note in texts))
    return grid
