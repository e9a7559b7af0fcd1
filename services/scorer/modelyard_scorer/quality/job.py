"""A submission's quality verdict: finds its suite, its baseline and its judge, and keeps both models' answers."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack

from modelyard import InvalidInput, ModelyardError, NotFound, Record, TimedOut, Unavailable
from modelyard._bus.quality import keep_row_scores
from modelyard._domain.comparison import row_scores, worst_first
from modelyard._domain.replies import GradedReply
from modelyard._domain.serving import OutsideEndpoint
from modelyard._domain.submission import Gates
from modelyard._domain.suite import Suite
from modelyard._domain.verdicts import QualityVerdict
from modelyard._inference.endpoint import Endpoint
from modelyard._inference.model import ModelClient
from modelyard._store.data import DataStore, as_lines
from modelyard._store.replies import answers_key, read_answers
from modelyard._store.suites import built_in_suite, read_suite
from modelyard._worker import Job
from modelyard._worker.data import data_store
from modelyard._worker.predictor import reach_predictor
from modelyard_scorer.judges.asking import failure_of
from modelyard_scorer.judges.pairwise import PairwiseJudge
from modelyard_scorer.judges.pairwise_exam import FOR_ROWS, require_fit
from modelyard_scorer.judges.sitting import Examiner
from modelyard_scorer.keeping import keep_replies, warning_if_unkept
from modelyard_scorer.quality.respondent import Respondent
from modelyard_scorer.quality.scoring import Scoring, scores_name
from modelyard_scorer.quality.tally import Rules
from modelyard_scorer.references import reach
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
        suite = await self._suite()
        judge = await self._judge() if any(row.is_for_a_judge for row in suite.rows) else None
        rules = self._rules(judge)
        scores = scores_name(suite, judge)
        other, baseline = (
            await self._baseline(rules.baseline, scores, len(suite.rows)) if rules.baseline else (None, None)
        )
        client = await self._client(await reach_predictor(job, settings.quality_request_timeout))
        model = await self._respondent(job.id, job.record, scores, client)
        scoring = Scoring(suite, rules, model, baseline, judge, self._can_try_again)
        tally = await scoring.run(job, settings.quality_batch)
        verdict = tally.verdict()
        if judge:
            verdict.graded_as = scores
        elif job.submission.quality.judge:
            verdict.warnings += [f"no row of {suite.version} is for a judge, so quality.judge was not asked"]
        if rules.bits_per_byte is None and rules.gates.min_quality is None:
            verdict.warnings += [
                "its loss on prose was not measured, so only min_quality could stop it if it is broken"
            ]
        await self._keep(verdict, job.record, scores, tally.own)
        if other and not tally.baseline_fault:
            await self._keep(verdict, other, scores, tally.theirs)
        if job.record.suite_version and verdict.outcome != "failed":
            await self._also_answer_the_built_in(verdict, client)
        await keep_replies(job, verdict, worst_first(tally.own, tally.theirs))
        return verdict

    @property
    def _can_try_again(self) -> bool:
        return self._job.attempt < self._settings.max_attempts

    async def _also_answer_the_built_in(self, verdict: QualityVerdict, client: ModelClient) -> None:
        """Or a model with a suite of its own could replace, or be replaced by, any other without a comparison."""
        suite, rules = built_in_suite(), Rules(Gates(), self._settings.quality_samples, is_sampled=True)
        model = await self._respondent(self._job.id, self._job.record, suite.version, client)
        tally = await Scoring(suite, rules, model).run(self._job, self._settings.quality_batch)
        await self._keep(verdict, self._job.record, suite.version, tally.own)
        verdict.also_answered = suite.version

    def _rules(self, judge: PairwiseJudge | None) -> Rules:
        record = self._job.record
        named = record.submission.quality.baseline
        return Rules(
            gates=record.submission.gates,
            sample=self._settings.quality_samples,
            baseline=record.baseline_id or named,
            alias=named if record.baseline_id not in (None, named) else None,
            bits_per_byte=record.artifact.bits_per_byte if record.artifact else None,
            judge=judge.name if judge else None,
            is_sampled=not (named or record.suite_version),
        )

    async def _suite(self) -> Suite:
        if (version := self._job.record.suite_version) is None:
            return built_in_suite()
        try:
            return await asyncio.to_thread(read_suite, self._store, version)
        except NotFound:
            cause = "it was removed, or the scorer's store is not the gateway's"
            raise InvalidInput(f"the suite {version} is not in the store: {cause}", code="invalid_suite") from None

    async def _baseline(self, name: str, scores: str, rows: int) -> tuple[Model | None, Respondent]:
        """It is reached only if its answers are not all kept, or to learn which model an endpoint serves."""
        is_ours = self._job.record.baseline_id is not None
        model = await self._job.bus.record(name) if is_ours else self._settings.endpoints.get(name)
        if len((kept := await self._respondent(name, model, scores, None)).known) == rows:
            return model, kept
        try:
            endpoint = (await reach(self._job, self._settings, name, self._job.record.baseline_id)).endpoint
        except ModelyardError as error:
            if isinstance(error, Unavailable | TimedOut) and not is_ours and self._can_try_again:
                raise
            kept.fault = error.message
            return model, kept
        if isinstance(model, OutsideEndpoint) and model.model is None:
            model = model.model_copy(update={"model": endpoint.model})
            kept.known = await self._known(model, scores)
        kept.client = await self._client(endpoint)
        return model, kept

    async def _judge(self) -> PairwiseJudge | None:
        if (name := self._job.submission.quality.judge) is None:
            return None
        try:
            reached = await reach(self._job, self._settings, name, self._job.record.judge_id)
        except ModelyardError as error:
            raise failure_of(name, error) from None
        judge = PairwiseJudge(reached, await self._client(reached.endpoint))
        await require_fit(judge, Examiner(self._job, self._store), FOR_ROWS)
        return judge

    async def _respondent(self, name: str, model: Model | None, scores: str, client: ModelClient | None) -> Respondent:
        params = model.submission.generation_params if isinstance(model, Record) else None
        return Respondent(name, client, self._settings.quality_concurrency, params, await self._known(model, scores))

    async def _client(self, endpoint: Endpoint) -> ModelClient:
        return await self._clients.enter_async_context(ModelClient(endpoint, self._settings.quality_request_timeout))

    async def _known(self, model: Model | None, scores: str) -> list[GradedReply]:
        """They only save asking again, so a store's fault is no reason to stop."""
        try:
            return await asyncio.to_thread(read_answers, self._store, answers_key(model, scores)) if model else []
        except ModelyardError:
            return []

    async def _keep(self, verdict: QualityVerdict, model: Model, scores: str, answers: Sequence[GradedReply]) -> None:
        # The manager compares by these when an alias moves, so the verdict does not come without them.
        if isinstance(model, Record):
            await keep_row_scores(self._job.bus, model, scores, row_scores(answers))
        with warning_if_unkept(self._job, verdict):
            if len(answers) > len(await self._known(model, scores)):
                await asyncio.to_thread(self._store.write, answers_key(model, scores), as_lines(answers))
