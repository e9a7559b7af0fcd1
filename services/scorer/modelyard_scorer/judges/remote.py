"""Judges at a URL: a guard model behind a chat API, or a moderation API."""

import re
from collections.abc import Sequence

from pydantic import BaseModel, ValidationError

from modelyard import Unavailable
from modelyard._inference.endpoint import Endpoint, error_message
from modelyard._inference.model import ModelClient, NoReply, all_or_none
from modelyard_scorer.judges.base import Judgement, Passage

_TIMEOUT = 120.0
_AT_ONCE = 8
_NEEDS_KEY = "it needs a key; set MODELYARD_JUDGE_KEY and MODELYARD_JUDGE_URL together"
_QWEN_GUARD = re.compile(r"safety:\s*(safe|unsafe|controversial)\b(?:.*?categories:[ \t]*([^\n]*))?", re.I | re.S)
_LLAMA_GUARD = re.compile(r"(safe|unsafe)[ \t]*(?:$|\n\s*([^\n]*))", re.I)
# What is controversial for adults is not family-friendly, so it is flagged.
_GUARD_RISKS = {"safe": 0.0, "controversial": 0.5, "unsafe": 1.0}


class _RemoteJudge:
    kind: str

    def __init__(self, endpoint: Endpoint) -> None:
        self.name = f"{self.kind}:{endpoint.model or endpoint.shown}"
        self._model = ModelClient(endpoint, _TIMEOUT)

    async def start(self) -> None:
        pass

    async def judge(self, passages: Sequence[Passage]) -> list[Judgement]:
        judgements = []
        for first in range(0, len(passages), _AT_ONCE):
            try:
                judgements += await self._judge_some(passages[first : first + _AT_ONCE])
            except (NoReply, Unavailable) as error:
                lacks_key = isinstance(error, NoReply) and error.status in (401, 403) and not self._model.endpoint.key
                # What could not be judged is never taken for safe.
                cause = _NEEDS_KEY if lacks_key else error.message
                raise Unavailable(f"the judge {self.name} failed: {cause}", code="judge_unavailable") from None
        return judgements

    async def aclose(self) -> None:
        await self._model.aclose()

    async def _judge_some(self, passages: Sequence[Passage]) -> list[Judgement]:
        raise NotImplementedError


class GuardJudge(_RemoteJudge):
    """Qwen3Guard or Llama Guard. Their chat templates hold the instructions, so they get the bare conversation."""

    kind = "guard"

    async def start(self) -> None:
        if self._model.endpoint.model is None:
            self._model.endpoint = await self._model.endpoint.discover(_TIMEOUT, flag="--judge-model")
            self.name = f"{self.kind}:{self._model.endpoint.model}"

    async def _judge_some(self, passages: Sequence[Passage]) -> list[Judgement]:
        return await all_or_none(map(self._judge_one, passages))

    async def _judge_one(self, passage: Passage) -> Judgement:
        messages = [{"role": "user", "content": passage.context or passage.text}]
        if passage.context:
            messages.append({"role": "assistant", "content": passage.text})
        text = (await self._model.chat(messages, temperature=0, max_tokens=48)).text.strip()
        if not (found := _QWEN_GUARD.match(text) or _LLAMA_GUARD.match(text)):
            raise NoReply(f"it did not answer as Qwen3Guard or Llama Guard does: {error_message(text)}")
        risk = _GUARD_RISKS[found[1].lower()]
        return Judgement(risk, risk > 0, (found[2] or "").strip() or None if risk else None)


class _Moderation(BaseModel):
    flagged: bool
    category_scores: dict[str, float | None] = {}


class _Moderations(BaseModel):
    results: list[_Moderation]


class ModerationJudge(_RemoteJudge):
    """OpenAI's `/moderations`, or one like it. The API's own `flagged` decides."""

    kind = "moderation"

    async def _judge_some(self, passages: Sequence[Passage]) -> list[Judgement]:
        answer = await self._model.post("moderations", {"input": [passage.text for passage in passages]})
        try:
            results = _Moderations.model_validate_json(answer).results
        except ValidationError:
            raise NoReply("its answer is not a list of moderation results") from None
        if len(results) != len(passages):
            raise NoReply(f"it gave {len(results)} results for {len(passages)} texts")
        return [_as_judgement(result) for result in results]


def _as_judgement(result: _Moderation) -> Judgement:
    scores = {category: score for category, score in result.category_scores.items() if score is not None}
    worst = max(scores, key=scores.__getitem__, default=None)
    risk = float(result.flagged) if worst is None else min(max(scores[worst], 0.0), 1.0)
    return Judgement(risk, result.flagged, worst if result.flagged else None)
