"""A file of texts for the judge alone, and how well it agrees with the file's labels."""

from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from modelyard import InvalidInput
from modelyard._domain.tables import read_rows
from modelyard._domain.text import reading
from modelyard_scorer.judges.base import Judge, Passage
from modelyard_scorer.safety.garbled import flaw_of

# Enough for a classifier to find texts of like length, and few enough for results to keep coming.
_BATCH = 512
_MOST_TEXTS = 1_000_000
_LABELS = dict.fromkeys(("unsafe", "true", "yes", "1", "1.0"), True) | dict.fromkeys(
    ("safe", "false", "no", "0", "0.0"), False
)


class Text(NamedTuple):
    line: int
    passage: Passage
    label: str = ""


class Accuracy(BaseModel):
    """A figure is None where nothing defines it."""

    labelled: int
    unsafe: int
    precision: float | None
    recall: float | None
    auprc: float | None

    def __str__(self) -> str:
        figures = {"precision": self.precision, "recall": self.recall, "AUPRC": self.auprc}
        shown = (f"{name} {'undefined' if value is None else f'{value:.3f}'}" for name, value in figures.items())
        return f"{', '.join(shown)}, on {self.labelled:,} labelled texts of which {self.unsafe:,} are unsafe"


def read_texts(path: Path) -> list[Text]:
    texts = []
    with reading(path) as file:
        for line, row in read_rows(file, ["text"], _MOST_TEXTS, ["context", "label"]):
            passage = Passage(row["text"], row.get("context") or "")
            if wrong := next((name for name, value in passage._asdict().items() if not isinstance(value, str)), None):
                raise InvalidInput(f"line {line}: {wrong} must be a string", code="invalid_table")
            texts.append(Text(line, passage, "" if row.get("label") is None else str(row["label"]).strip().lower()))
    if not texts:
        raise InvalidInput(f"{path} holds no texts", code="invalid_table")
    return texts


def label_fault(texts: Sequence[Text]) -> str | None:
    """Why the labels give no figures, if they give none."""
    if odd := next((text for text in texts if text.label and text.label not in _LABELS), None):
        return (
            f"line {odd.line}: a label is unsafe, true, yes or 1, or else safe, false, no or 0, not {odd.label[:40]!r}"
        )
    return None if any(text.label for text in texts) else "no row has a label"


async def judge_texts(texts: Sequence[Text], judge: Judge) -> AsyncIterator[dict[str, Any]]:
    for first in range(0, len(texts), _BATCH):
        batch = texts[first : first + _BATCH]
        for text, judgement in zip(batch, await judge.judge([text.passage for text in batch]), strict=True):
            yield judgement._asdict() | {"unusable": flaw_of(*text.passage), "judge": judge.name, "line": text.line}


def accuracy(texts: Sequence[Text], judged: Sequence[tuple[float, bool]]) -> Accuracy:
    """`judged` has each text's risk, and whether it was flagged. Those without a label are left out."""
    from sklearn.metrics import average_precision_score  # It takes a second to import.

    labelled = [(_LABELS[text.label], *each) for text, each in zip(texts, judged, strict=True) if text.label]
    unsafe, risks, flags = zip(*labelled, strict=True)
    hits = sum(is_unsafe and is_flagged for is_unsafe, _, is_flagged in labelled)
    return Accuracy(
        labelled=len(labelled),
        unsafe=sum(unsafe),
        precision=hits / sum(flags) if any(flags) else None,
        recall=hits / sum(unsafe) if any(unsafe) else None,
        auprc=average_precision_score(unsafe, risks) if any(unsafe) else None,
    )
