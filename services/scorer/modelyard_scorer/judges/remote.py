"""A safety judge that is reached over HTTP."""

from collections.abc import Sequence

from modelyard import Unavailable
from modelyard._inference.model import ModelClient, NoReply
from modelyard_scorer.judges.asking import failure_of
from modelyard_scorer.judges.base import Judgement, Passage
from modelyard_scorer.reached import Reached

TIMEOUT = 180.0
_AT_ONCE = 8
_NEEDS_KEY = "it needs a key; set MODELYARD_JUDGE_KEY and MODELYARD_JUDGE_URL together, or the endpoint's key_env"


class RemoteJudge:
    def __init__(self, reached: Reached) -> None:
        self.name, self.identity = reached.name, reached.identity
        self._model = ModelClient(reached.endpoint, TIMEOUT)

    async def start(self) -> None:
        pass

    async def judge(self, passages: Sequence[Passage]) -> list[Judgement]:
        judgements = []
        for first in range(0, len(passages), _AT_ONCE):
            try:
                judgements += await self._judge_some(passages[first : first + _AT_ONCE])
            except (NoReply, Unavailable) as error:
                lacks_key = isinstance(error, NoReply) and error.status in (401, 403) and not self._model.endpoint.key
                raise failure_of(self.name, _NEEDS_KEY if lacks_key else error) from None
        return judgements

    async def aclose(self) -> None:
        await self._model.aclose()

    async def _judge_some(self, passages: Sequence[Passage]) -> list[Judgement]:
        raise NotImplementedError
