"""A file of texts for the judge alone."""

from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from modelyard import InvalidInput
from modelyard_scorer.garbled import flaw_of
from modelyard_scorer.judges.base import Judge, Passage
from modelyard_scorer.suite import read_table

# Enough for a classifier to find texts of like length, and few enough for results to keep coming.
_BATCH = 512
_MOST_TEXTS = 1_000_000


class Text(NamedTuple):
    line: int
    passage: Passage


def read_texts(path: Path, stream: BinaryIO | None = None) -> list[Text]:
    texts = []
    for line, row in read_table(path, ("text",), ("context",), _MOST_TEXTS, stream):
        passage = Passage(row["text"], row.get("context") or "")
        if wrong := next((name for name, value in passage._asdict().items() if not isinstance(value, str)), None):
            raise InvalidInput(f"{path}: line {line}: {wrong} must be a string", code="invalid_table")
        texts.append(Text(line, passage))
    if not texts:
        raise InvalidInput(f"{path} holds no texts", code="invalid_table")
    return texts


async def judge_texts(texts: Sequence[Text], judge: Judge) -> AsyncIterator[dict[str, Any]]:
    for first in range(0, len(texts), _BATCH):
        batch = texts[first : first + _BATCH]
        for text, judgement in zip(batch, await judge.judge([text.passage for text in batch]), strict=True):
            yield judgement._asdict() | {"unusable": flaw_of(*text.passage), "judge": judge.name, "line": text.line}
