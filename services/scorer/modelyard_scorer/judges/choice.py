"""The safety judge that the settings name."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

import structlog

from modelyard import InvalidInput, ModelyardError, Unavailable
from modelyard._domain.names import is_name
from modelyard._inference.endpoint import Endpoint
from modelyard_scorer.judges.asking import failure_of
from modelyard_scorer.judges.base import DEFAULT, LIGHT, UNAVAILABLE, Judge
from modelyard_scorer.judges.guard import GuardJudge
from modelyard_scorer.judges.local import LocalJudge
from modelyard_scorer.judges.moderation import ModerationJudge
from modelyard_scorer.judges.remote import TIMEOUT
from modelyard_scorer.reached import Reach, Reached
from modelyard_scorer.settings import ScorerSettings

log = structlog.get_logger()

_AT_A_URL = ("guard", "moderation")
_REMEDY = (
    "try again once it can be reached, or set MODELYARD_JUDGE (--judge) to a deployed guard model, to a classifier's "
    "folder, or to light, which needs no download but knows little beyond profanity"
)


class JudgeChoice:
    """A local judge is loaded once. Any other is reached for each use, as an alias or a server may have moved."""

    def __init__(self, settings: ScorerSettings) -> None:
        self.name = settings.judge or DEFAULT
        if (self.name in _AT_A_URL) != bool(settings.judge_url) or "://" in self.name:
            reason = "a judge's URL goes with the judge guard or moderation: set both"
            raise InvalidInput(reason, code="invalid_setting")
        self._settings = settings
        self._local = LocalJudge(self.name, settings) if self.name == LIGHT or not is_name(self.name) else None
        self._loading: asyncio.Task[None] | None = None

    @property
    def is_loading(self) -> bool:
        is_loaded = self._loading is not None and self._loading.done() and not self._loading.exception()
        return self._local is not None and not is_loaded

    @asynccontextmanager
    async def use(self, reach: Reach) -> AsyncIterator[Judge]:
        if self._local:
            yield await self._loaded(self._local)
            return
        try:
            judge = await self._remote(reach)
        except ModelyardError as error:
            raise _with_remedy(failure_of(self.name, error)) from None
        async with aclosing(judge):
            await judge.start()
            yield judge

    async def _remote(self, reach: Reach) -> Judge:
        settings = self._settings
        if settings.judge_url is None:
            return GuardJudge(await reach(self.name), settings.judge_threshold)
        endpoint = Endpoint(settings.judge_url, settings.judge_key, settings.judge_model)
        if self.name == "guard" and endpoint.model is None:
            endpoint = await endpoint.discover(TIMEOUT, flag="--judge-model")
        reached = Reached(f"{self.name}:{endpoint.model or endpoint.shown}", endpoint)
        return GuardJudge(reached, settings.judge_threshold) if self.name == "guard" else ModerationJudge(reached)

    async def _loaded(self, judge: Judge) -> Judge:
        """Callers share one load, which outlives any of them. One that failed is tried again."""
        if self._loading is None or (self._loading.done() and self._loading.exception()):
            self._loading = asyncio.create_task(judge.start())
        try:
            await asyncio.shield(self._loading)
        except Unavailable as error:
            raise _with_remedy(error) from None
        return judge

    async def load_ahead(self) -> None:
        try:
            if self._local:
                await self._loaded(self._local)
        except ModelyardError as error:
            log.error("the judge could not be loaded, and is tried again for each score", error=error.message)

    async def aclose(self) -> None:
        if self._loading:
            self._loading.cancel()
            await asyncio.gather(self._loading, return_exceptions=True)
        if self._local:
            await self._local.aclose()


def _with_remedy(error: Unavailable) -> Unavailable:
    return Unavailable(f"{error}; {_REMEDY}", code=UNAVAILABLE)
