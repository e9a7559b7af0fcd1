"""A submission's quality verdict: finds its suite and its baseline, and keeps both models' answers."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import AsyncExitStack

from pydantic import SecretStr

from modelyard import InvalidInput, ModelyardError, NotFound, Record
from modelyard._bus.quality import keep_row_scores
from modelyard._domain.comparison import worst_first
from modelyard._domain.replies import GradedReply
from modelyard._domain.serving import OutsideEndpoint
from modelyard._domain.suite import Suite
from modelyard._domain.verdicts import QualityVerdict
from modelyard._inference.endpoint import Endpoint
from modelyard._inference.model import ModelClient
from modelyard._store.data import DataStore, as_lines
from modelyard._store.replies import answers_key, read_answers
from modelyard._store.suites import built_in_suite, read_suite
from modelyard._worker import Job
from modelyard._worker.data import data_store
from modelyard._worker.predictor import reach_other_predictor, reach_predictor
from modelyard_scorer.keeping import keep_replies, warning_if_unkept
from modelyard_scorer.quality.respondent import Respondent
from modelyard_scorer.quality.scoring import Scoring
from modelyard_scorer.quality.tally import Rules
from modelyard_scorer.settings import ScorerSettings

Model = Record | OutsideEndpoint


async def score_submission(job: Job, settings: ScorerSettings) -> QualityVerdict:
    async with AsyncExitStack() as clients:
        return await _QualityJob(job, settings, await data_store(job), clients).run()


class _QualityJob:
    def __init__(self, job: Job, settings: ScorerSettings, store: DataStore, clients: AsyncExitStack) -> None:
        self._job, self._settings, self._store, self._clients = job, settings, store, clients

    async def run(self) -> QualityVerdict:
        job, settings = self._job, self._settings
        suite, rules, other = await self._suite(), self._rules(), await self._baseline()
        was_asked_for = rules.is_a_gate or rules.baseline or job.record.suite_version
        limit = len(suite.rows) if was_asked_for else min(rules.sample, len(suite.rows))
        baseline = await self._baseline_respondent(rules.baseline, other, suite) if rules.baseline else None
        model = await self._respondent(job.id, job.record, suite)
        model.client = await self._client(await reach_predictor(job, settings.quality_request_timeout))
        scoring = Scoring(suite, rules, model, baseline, can_try_again=job.attempt < settings.max_attempts)
        tally = await scoring.run(job, limit, settings.quality_batch)
        # The manager compares by these when an alias moves, so the verdict does not come without them.
        for answerer, answers in ((job.record, tally.own), (other, tally.theirs)):
            if isinstance(answerer, Record) and answers:
                await keep_row_scores(job.bus, answerer, suite.version, [answer.score for answer in answers])
        verdict = tally.verdict()
        with warning_if_unkept(job, verdict):
            await self._keep_answers(job.record, suite, tally.own)
            await self._keep_answers(other, suite, tally.theirs)
        await keep_replies(job, verdict, worst_first(tally.own, tally.theirs))
        return verdict

    def _rules(self) -> Rules:
        record = self._job.record
        named = record.submission.quality.baseline
        return Rules(
            gates=record.submission.gates,
            sample=self._settings.quality_samples,
            baseline=record.baseline_id or named,
            alias=named if record.baseline_id not in (None, named) else None,
            bits_per_byte=record.artifact.bits_per_byte if record.artifact else None,
        )

    async def _suite(self) -> Suite:
        if (version := self._job.record.suite_version) is None:
            return built_in_suite()
        try:
            return await asyncio.to_thread(read_suite, self._store, version)
        except NotFound:
            cause = "it was removed, or the scorer's store is not the gateway's"
            raise InvalidInput(f"the suite {version} is not in the store: {cause}", code="invalid_suite") from None

    async def _baseline(self) -> Model | None:
        record = self._job.record
        if record.baseline_id:
            return await self._job.bus.record(record.baseline_id)
        return self._settings.endpoints.get(record.submission.quality.baseline or "")

    async def _baseline_respondent(self, name: str, model: Model | None, suite: Suite) -> Respondent:
        baseline = await self._respondent(name, model, suite)
        if len(baseline.known) < len(suite.rows):
            try:
                baseline.client = await self._client(await self._reach(name, model))
            except ModelyardError as error:
                baseline.fault = error.message
        return baseline

    async def _reach(self, name: str, model: Model | None) -> Endpoint:
        timeout = self._settings.quality_request_timeout
        if isinstance(model, Record):
            return await reach_other_predictor(self._job, model.id, timeout)
        if model is None:
            raise NotFound(f"the scorer's settings have no endpoints.{name}")
        if model.key_env and not os.environ.get(model.key_env):
            raise NotFound(f"the scorer's environment has no {model.key_env}")
        key = SecretStr(os.environ[model.key_env]) if model.key_env else None
        return await Endpoint(model.url, key, model.model).discover(timeout, f"endpoints.{name}.model")

    async def _respondent(self, name: str, model: Model | None, suite: Suite) -> Respondent:
        params = model.submission.generation_params if isinstance(model, Record) else None
        return Respondent(name, None, self._settings.quality_concurrency, params, await self._known(model, suite))

    async def _client(self, endpoint: Endpoint) -> ModelClient:
        return await self._clients.enter_async_context(ModelClient(endpoint, self._settings.quality_request_timeout))

    async def _known(self, model: Model | None, suite: Suite) -> list[GradedReply]:
        """They only save asking again, so a store's fault is no reason to stop."""
        try:
            return (
                await asyncio.to_thread(read_answers, self._store, answers_key(model, suite.version)) if model else []
            )
        except ModelyardError:
            return []

    async def _keep_answers(self, model: Model | None, suite: Suite, answers: Sequence[GradedReply]) -> None:
        if model and len(answers) > len(await self._known(model, suite)):
            await asyncio.to_thread(self._store.write, answers_key(model, suite.version), as_lines(answers))
