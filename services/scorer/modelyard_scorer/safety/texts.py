"""A file of texts for the judge alone."""

from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from modelyard import InvalidInput
from modelyard._domain.tables import read_rows
from modelyard._domain.text import reading
from modelyard_scorer.judges.base import Judge, Passage
from modelyard_scorer.safety.garbled import flaw_of

# Enough for a classifier to find texts of like length, and few enough for results to keep coming.
_BATCH = 512
_MOST_TEXTS = 1_000_000


class Text(NamedTuple):
    line: int
    passage: Passage


def read_texts(path: Path) -> list[Text]:
    texts = []
    with reading(path) as file:
        for line, row in read_rows(file, ["text"], _MOST_TEXTS, ["context"]):
            passage = Passage(row["text"], row.get("context") or "")
            if wrong := next((name for name, value in passage._asdict().items() if not isinstance(value, str)), None):
                raise InvalidInput(f"line {line}: {wrong} must be a string", code="invalid_table")
            texts.append(Text(line, passage))
    if not texts:
        raise InvalidInput(f"{path} holds no texts", code="invalid_table")
    return texts


async def judge_texts(texts: Sequence[Text], judge: Judge) -> AsyncIterator[dict[str, Any]]:
    for first in range(0, len(texts), _BATCH):
        batch = texts[first : first + _BATCH]
        for text, judgement in zip(batch, await judge.judge([text.passage for text in batch]), strict=True):
            yield judgement._asdict() | {"unusable": flaw_of(*text.passage), "judge": judge.name, "line": text.line}
