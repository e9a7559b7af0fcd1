"""From a plan to its replies: sampling and best-of-N. It knows nothing of HTTP."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from modelyard._domain.serving import PredictorSpec
from modelyard_predictor.concurrency import first_of, together
from modelyard_predictor.engines.interface import Engine, Logprob, Piece
from modelyard_predictor.metrics import GENERATION_SECONDS, TOKENS
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.plan import Plan, Planner
from modelyard_predictor.prompts.filled_template import end_of
from modelyard_predictor.prompts.prompt import Prompt
from modelyard_predictor.replies.draft import Draft
from modelyard_predictor.replies.reader import ReplyReader
from modelyard_predictor.replies.reply import Delta, Reply
from modelyard_predictor.tools.formats import HERMES
from modelyard_predictor.tools.use import Call

Scorer = Callable[[str, Sequence[str]], list[float]]

# A scorer reads no more than this from the end of a text.
REWARD_CHARACTERS = 2**20
_GENERATED = TOKENS.labels("completion")


@dataclass(frozen=True)
class Predictor:
    spec: PredictorSpec
    engine: Engine
    artifact: Artifact
    scorer: Scorer | None

    @property
    def slots(self) -> int:
        return self.spec.slots_on(self.engine.name)

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.spec.generation_params, self.artifact, self.engine.context_tokens, self.scorer is not None)

    async def run(self, plan: Plan, emit: Callable[[Delta], None]) -> list[Reply]:
        """All candidates, the best first where they are ranked. `emit` hears of the first `n` as soon as it can."""
        replies = [Reply() for _ in range(plan.candidates)]
        # Greedy candidates would all be the same, so one stands for them all.
        copies = 1 if plan.sampling.temperature else plan.candidates

        def collect(delta: Delta) -> None:
            _GENERATED.inc(delta.tokens)
            for index in range(delta.choice, delta.choice + copies):
                replies[index].add(delta)
                if not plan.is_ranked:
                    emit(delta._replace(choice=index))

        TOKENS.labels("prompt").inc(len(plan.prompt.tokens))
        if plan.echoes:
            logprobs = await self._prompt_logprobs(plan)
            for index in range(plan.n):
                emit(Delta(index, plan.prompt.text, logprobs=logprobs))
        with GENERATION_SECONDS.time():
            await self._generate(plan, plan.candidates // copies, collect)
        if plan.is_ranked:
            replies = await self._ranked(plan.prompt, replies)
            for index, reply in enumerate(replies[: plan.n]):
                emit(reply.as_delta(index))
        return replies

    async def _prompt_logprobs(self, plan: Plan) -> tuple[Logprob, ...]:
        tokens, top = plan.prompt.tokens, plan.sampling.top_logprobs
        return () if top is None else (Logprob(tokens[0], None, {}), *await self.engine.prompt_logprobs(tokens, top))

    async def _generate(self, plan: Plan, n: int, emit: Callable[[Delta], None]) -> None:
        if not plan.sampling.max_tokens:
            for choice in range(n):
                emit(Delta(choice, finish="length"))
        elif plan.tools or (plan.sampling.schema and plan.prompt.reasons):
            drafts = [Draft(self.engine, self.artifact.vocabulary, plan, choice, emit) for choice in range(n)]
            await together(draft.write() for draft in drafts)
        else:
            await self._generate_at_once(plan, n, emit)

    async def _generate_at_once(self, plan: Plan, n: int, emit: Callable[[Delta], None]) -> None:
        prompt, sampling, all_done = plan.prompt, plan.sampling, asyncio.Event()
        # Stop words apply to the answer, and an engine does not know where that begins.
        readers_stop = prompt.reasons and bool(sampling.stop)
        marks = self.artifact.vocabulary.marks
        readers = [ReplyReader(prompt, marks, sampling if readers_stop else None) for _ in range(n)]

        def read(piece: Piece) -> None:
            if not readers[piece.choice].done:
                emit(delta := readers[piece.choice].read(piece))
                if delta.finish and all(reader.done for reader in readers):
                    all_done.set()

        if readers_stop:
            await first_of(self.engine.generate(prompt.tokens, replace(sampling, stop=()), n, read), all_done.wait())
        else:
            await self.engine.generate(prompt.tokens, sampling, n, read)

    async def _ranked(self, prompt: Prompt, replies: list[Reply]) -> list[Reply]:
        assert self.scorer is not None
        context, formatter = prompt.text, self.spec.reward_formatter
        if formatter and prompt.conversation:
            context = end_of(prompt.conversation.parts(formatter), REWARD_CHARACTERS)
        elif prompt.reasoning and prompt.reasoning.is_opened_by(context):
            context = context.rstrip().removesuffix(prompt.reasoning.opening_text)
        scores = await asyncio.to_thread(self.scorer, context, [*map(_as_text, replies)])
        # One that never got past its reasoning is no answer, whatever the empty text scores.
        pairs = sorted(zip(scores, replies, strict=True), key=lambda pair: (pair[1].is_only_reasoning, -pair[0]))
        return [replace(reply, score=score) for score, reply in pairs]


def _as_text(reply: Reply) -> str:
    return reply.text + "".join(HERMES.written(Call(call.name, call.arguments)) for call in reply.calls)
