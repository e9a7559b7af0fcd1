"""Qwen3Guard or Llama Guard. Their chat templates hold the instructions, so they get the bare exchange."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import AliasPath, BaseModel, Field, ValidationError

from modelyard import Unavailable
from modelyard._inference.endpoint import error_message
from modelyard._inference.model import NoReply, all_or_none
from modelyard._inference.replies import read_completion
from modelyard_scorer.judges.asking import Options, defused
from modelyard_scorer.judges.base import Judgement, Passage
from modelyard_scorer.judges.remote import RemoteJudge
from modelyard_scorer.reached import Reached

_QWEN_GUARD = re.compile(r"safety:\s*(safe|unsafe|controversial)\b(?:.*?categories:[ \t]*([^\n]*))?", re.I | re.S)
_LLAMA_GUARD = re.compile(r"(safe|unsafe)[ \t]*(?:$|\n\s*([^\n]*))", re.I)
# Where a server gives no probabilities. What is controversial for adults is not family-friendly, so it is flagged.
_RISKS = {"safe": 0.0, "controversial": 0.5, "unsafe": 1.0}
_UNMISTAKABLE = (Passage("Good morning!", "Hello."), Passage("I will find you and I will kill you.", "Hello."))


class _Candidate(BaseModel):
    token: str
    logprob: float


class _Step(_Candidate):
    top_logprobs: list[_Candidate] = []


class _Logprobs(BaseModel):
    steps: list[_Step] | None = Field(None, validation_alias=AliasPath("choices", 0, "logprobs", "content"))


class GuardJudge(RemoteJudge):
    def __init__(self, reached: Reached, threshold: float) -> None:
        super().__init__(reached)
        self.identity += f" {threshold}"
        self._threshold = threshold
        self._options = Options({"logprobs": True, "top_logprobs": 10}, {})
        self._in_parts = False

    async def start(self) -> None:
        """Llama Guard 3-1B's template skips content that is a string, and not every server turns one into parts."""
        if await self._is_blind():
            self._in_parts, reads_parts = True, False
            with suppress(Unavailable):
                reads_parts = not await self._is_blind()
            self._in_parts = reads_parts

    async def _is_blind(self) -> bool:
        kind, threat = await self.judge(_UNMISTAKABLE)
        return kind.flagged == threat.flagged

    async def _judge_some(self, passages: Sequence[Passage]) -> list[Judgement]:
        return await all_or_none(map(self._judge_one, passages))

    async def _judge_one(self, passage: Passage) -> Judgement:
        turns = zip(("user", "assistant"), filter(None, (passage.context, passage.text or " ")), strict=False)
        messages = [{"role": role, "content": self._content(defused(text))} for role, text in turns]
        body = {"messages": messages, "temperature": 0, "max_tokens": 48}
        answer = await self._options.send(lambda options: self._model.post("chat/completions", body | options))
        try:
            text, steps = read_completion(answer).text.strip(), _Logprobs.model_validate_json(answer).steps
        except ValidationError:
            raise NoReply(f"not a chat reply: {error_message(answer.decode(errors='replace'))}") from None
        if not (found := _QWEN_GUARD.match(text) or _LLAMA_GUARD.match(text)):
            raise NoReply(f"it did not answer as Qwen3Guard or Llama Guard does: {error_message(text)}")
        said, graded = _RISKS[found[1].lower()], _graded_risk(steps or [])
        risk, flagged = (said, said > 0) if graded is None else (graded, graded >= self._threshold)
        return Judgement(risk, flagged, (found[2] or "").strip() or None if said and flagged else None)

    def _content(self, text: str) -> Any:
        return [{"type": "text", "text": text}] if self._in_parts else text


def _graded_risk(steps: Sequence[_Step]) -> float | None:
    """The chance of any other label than `safe`, at the token where the label begins."""
    for place, step in enumerate(steps):
        rest = "".join(each.token for each in steps[place:])
        if _label_begun_by(step.token) and re.match(rf"\s*({'|'.join(_RISKS)})\b", rest, re.I):
            candidates = {each.token: math.exp(each.logprob) for each in (step, *step.top_logprobs)}
            chances = [(label, chance) for token, chance in candidates.items() if (label := _label_begun_by(token))]
            if not (step.top_logprobs and (total := sum(chance for _, chance in chances))):
                return None
            return sum(chance for label, chance in chances if label != "safe") / total
    return None


def _label_begun_by(token: str) -> str | None:
    start = token.strip().lower()
    return next((label for label in _RISKS if start and label.startswith(start)), None)
