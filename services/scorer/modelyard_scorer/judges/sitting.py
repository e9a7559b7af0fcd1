"""Putting a judge through an exam, once."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from modelyard import ModelyardError
from modelyard._inference.context import CheckContext
from modelyard._store.data import DataStore

Question = TypeVar("Question")
Answer = TypeVar("Answer", bound=bool | str | None)


@dataclass(frozen=True)
class Examiner:
    work: CheckContext
    # Where the answers are kept, if anywhere.
    store: DataStore | None = None

    async def sit(
        self,
        sitter: str,
        questions: Sequence[Question],
        answer: Callable[[Sequence[Question]], Awaitable[list[Answer]]],
        batch_size: int,
    ) -> list[Answer]:
        """`sitter` is the exam's name, and all that is known to decide the judge's answers.

        A server or a folder can change unseen, so kept answers count only if the first batch is answered alike.
        """
        key = f"exams/{hashlib.sha256(sitter.encode()).hexdigest()[:32]}.json"
        answers: list[Answer] = []
        kept: list[Answer] = await asyncio.to_thread(self._read, key)
        while (done := len(answers)) < len(questions):
            self.work.progress("examining the judge", done, len(questions), "questions")
            async with self.work.turn(exclusive=False):
                answers += await answer(questions[done : done + batch_size])
            if not done and len(kept) == len(questions) and kept[:batch_size] == answers:
                return kept
        if self.store:
            with suppress(ModelyardError):  # They only save asking again.
                await asyncio.to_thread(self.store.write, key, [json.dumps(answers).encode()])
        return answers

    def _read(self, key: str) -> list[Answer]:
        with suppress(ModelyardError, ValueError):
            return list(json.loads(b"".join(self.store.read_lines(key)))) if self.store else []
        return []
