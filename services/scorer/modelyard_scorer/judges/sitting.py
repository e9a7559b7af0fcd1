"""Putting a judge through an exam, once."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from modelyard import ModelyardError
from modelyard._inference.context import CheckContext
from modelyard._store.data import DataStore

Question = TypeVar("Question")
Answer = TypeVar("Answer", bound=bool | str | None)


@dataclass(frozen=True)
class Exam(Generic[Question, Answer]):
    # The exam's name, and all that is known to decide the judge's answers.
    name: str
    questions: Sequence[Question]
    answer: Callable[[Sequence[Question]], Awaitable[list[Answer]]]
    batch_size: int
    is_passed: Callable[[list[Answer]], bool]


@dataclass(frozen=True)
class Examiner:
    work: CheckContext
    # Where the answers are kept, if anywhere.
    store: DataStore | None = None
    is_afresh: bool = False

    async def sit(self, exam: Exam[Question, Answer]) -> list[Answer]:
        """A server or a folder can change unseen, so a kept pass counts only if the first batch is answered alike."""
        key = f"exams/{hashlib.sha256(exam.name.encode()).hexdigest()[:32]}.json"
        answers: list[Answer] = []
        kept: list[Answer] = [] if self.is_afresh else await asyncio.to_thread(self._read, key)
        while (done := len(answers)) < (total := len(exam.questions)):
            self.work.progress("examining the judge", done, total, "questions")
            async with self.work.turn(exclusive=False):
                answers += await exam.answer(exam.questions[done : done + exam.batch_size])
            if not done and len(kept) == total and kept[: len(answers)] == answers and exam.is_passed(kept):
                return kept
        if self.store:
            with suppress(ModelyardError):  # They only save asking again.
                await asyncio.to_thread(self.store.write, key, [json.dumps(answers).encode()])
        return answers

    def _read(self, key: str) -> list[Any]:
        with suppress(ModelyardError, ValueError):
            return list(json.loads(b"".join(self.store.read_lines(key)))) if self.store else []
        return []
