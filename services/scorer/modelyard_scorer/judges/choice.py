"""The judge that the settings name, loaded once."""

import asyncio

import structlog

from modelyard import InvalidInput, ModelyardError, Unavailable
from modelyard._inference.endpoint import Endpoint
from modelyard_scorer.judges.base import DEFAULT, Judge
from modelyard_scorer.judges.local import LocalJudge
from modelyard_scorer.judges.remote import GuardJudge, ModerationJudge
from modelyard_scorer.settings import ScorerSettings

log = structlog.get_logger()

_REMEDY = (
    "try again once it can be reached, or set MODELYARD_JUDGE (--judge) to a classifier's folder, "
    "to guard or moderation, or to light, which needs no download but knows little beyond profanity"
)


class JudgeChoice:
    def __init__(self, settings: ScorerSettings) -> None:
        self.judge = _named_judge(settings)
        self._loading: asyncio.Task[None] | None = None

    @property
    def is_ready(self) -> bool:
        return self._loading is not None and self._loading.done() and not self._loading.exception()

    async def get(self) -> Judge:
        """Callers share one load, which outlives any of them. One that failed is tried again."""
        if self._loading is None or (self._loading.done() and self._loading.exception()):
            self._loading = asyncio.create_task(self.judge.start())
        try:
            await asyncio.shield(self._loading)
        except Unavailable as error:
            raise Unavailable(f"{error}; {_REMEDY}", code="judge_unavailable") from None
        return self.judge

    async def load_ahead(self) -> None:
        try:
            await self.get()
        except ModelyardError as error:
            log.error("the judge could not be loaded, and is tried again for each score", error=error.message)

    async def aclose(self) -> None:
        if self._loading:
            self._loading.cancel()
            await asyncio.gather(self._loading, return_exceptions=True)
        await self.judge.aclose()


def _named_judge(settings: ScorerSettings) -> Judge:
    remote = {"guard": GuardJudge, "moderation": ModerationJudge}.get(settings.judge or "")
    if remote and settings.judge_url:
        return remote(Endpoint(settings.judge_url, settings.judge_key, settings.judge_model))
    if remote or settings.judge_url:
        raise InvalidInput("a judge's URL goes with the judge guard or moderation: set both", code="invalid_setting")
    return LocalJudge(settings.judge or DEFAULT, settings)
