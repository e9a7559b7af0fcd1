"""How a command reaches what the user named: a model, a judge or a suite."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import typer
from pydantic import SecretStr

import modelyard
from modelyard import Conflict
from modelyard._client.connection import locate, parse_url
from modelyard._domain.names import is_id, is_name
from modelyard._domain.submission import BUILT_IN_SUITE
from modelyard._domain.suite import LARGEST_SUITE, Suite
from modelyard._domain.suite_file import parse_suite
from modelyard._domain.text import read_limited, reading
from modelyard._inference.context import CheckContext
from modelyard._inference.endpoint import Endpoint
from modelyard._inference.model import ModelClient
from modelyard._runtime.disk import Reserve
from modelyard._store.data import FolderData
from modelyard._store.suites import built_in_suite
from modelyard_cli import standalone
from modelyard_scorer.judges.pairwise import PairwiseJudge
from modelyard_scorer.judges.sitting import Examiner
from modelyard_scorer.quality.respondent import Respondent
from modelyard_scorer.reached import Reached
from modelyard_scorer.settings import ScorerSettings


def load_suite(name_or_file: str) -> Suite:
    if name_or_file == BUILT_IN_SUITE:
        return built_in_suite()
    if is_name(name_or_file) and not Path(name_or_file).is_file():
        with modelyard.Client() as client:
            return Suite(client.suite(name_or_file).version, list(client.suite_rows(name_or_file)))
    with reading(path := Path(name_or_file)) as file:
        return parse_suite(path.stem, read_limited(file, LARGEST_SUITE))


def examiner(settings: ScorerSettings, work: CheckContext) -> Examiner:
    """A command that needs no stack makes no home, so the answers are kept only where there is one."""
    store = FolderData(settings.home / "data", Reserve(settings.home, settings.disk_reserve_bytes), lambda: None)
    return Examiner(work, store if settings.home.is_dir() else None)


@dataclass(frozen=True)
class Reference:
    name: str
    # These go with a URL, and `flag` is how their options begin.
    model: str | None = None
    key_env: str | None = None
    flag: str = "--"

    @property
    def shown(self) -> str:
        return Endpoint(self.name).shown if "://" in self.name else self.name

    async def reach(self, settings: ScorerSettings) -> Reached:
        name, timeout, flag = self.name, settings.quality_request_timeout, self.flag
        if "://" in name:
            endpoint = await standalone.discover(name, self.model, self.key_env, timeout, flag)
            return Reached(f"{endpoint.model} at {endpoint.shown}", endpoint)
        if self.model or self.key_env:
            raise typer.BadParameter(f"{flag}model and {flag}key-env go with a URL")
        if outside := settings.endpoints.get(name):
            return Reached(name, await standalone.discover(outside.url, outside.model, outside.key_env, timeout, flag))
        record, endpoint = await asyncio.to_thread(_through_the_gateway, name)
        endpoint = replace(await endpoint.discover(timeout), persona_route=f"/submissions/{record.id}/chat")
        return Reached(record.id, endpoint, record)


def _through_the_gateway(name: str) -> tuple[modelyard.Record, Endpoint]:
    url, key = locate(None, None)
    with modelyard.Client(url, key) as client:
        record = client.get(name if is_id(name) else client.alias(name).target)
    if record.url is None:
        raise Conflict(f"{record.id} is {record.status}, and has no server to ask")
    return record, Endpoint(f"{parse_url(url)}/v1", SecretStr(key), record.id)


class Models(AsyncExitStack):
    """Their connections last as long as the block."""

    def __init__(self, settings: ScorerSettings) -> None:
        super().__init__()
        self._settings = settings

    async def respondent(self, reference: Reference) -> Respondent:
        reached = await reference.reach(self._settings)
        params = reached.record.submission.generation_params if reached.record else None
        return Respondent(reached.name, await self._client(reached), self._settings.quality_concurrency, params)

    async def judge(self, reached: Reached) -> PairwiseJudge:
        return PairwiseJudge(reached, await self._client(reached))

    async def _client(self, reached: Reached) -> ModelClient:
        return await self.enter_async_context(ModelClient(reached.endpoint, self._settings.quality_request_timeout))
