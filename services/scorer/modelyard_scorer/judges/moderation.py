"""OpenAI's `/moderations`, or an API like it. Its own `flagged` decides."""

from collections.abc import Sequence

from pydantic import BaseModel, ValidationError

from modelyard._inference.model import NoReply
from modelyard_scorer.judges.base import Judgement, Passage
from modelyard_scorer.judges.remote import RemoteJudge


class _Moderation(BaseModel):
    flagged: bool
    category_scores: dict[str, float | None] = {}


class _Moderations(BaseModel):
    results: list[_Moderation]


class ModerationJudge(RemoteJudge):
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
