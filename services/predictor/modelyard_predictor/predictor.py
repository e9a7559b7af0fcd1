"""From a request to its replies: defaults, limits, sampling and best-of-N. It knows nothing of HTTP."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from modelyard import InvalidInput
from modelyard._domain.sampling import OPENAI_SAMPLING
from modelyard._domain.serving import PredictorSpec
from modelyard_predictor.concurrency import first_of
from modelyard_predictor.engines.interface import Engine, Piece, Sampling
from modelyard_predictor.metrics import GENERATION_SECONDS, TOKENS
from modelyard_predictor.model.vocabulary import Vocabulary
from modelyard_predictor.prompts.filled_template import end_of
from modelyard_predictor.prompts.prompter import Prompt
from modelyard_predictor.replies import Delta, Reply, ReplyReader
from modelyard_predictor.schemas import OpenAIOptions, Options

T = TypeVar("T")
Scorer = Callable[[str, Sequence[str]], list[float]]

# A scorer reads no more than this from the end of a text.
REWARD_CHARACTERS = 2**20
# What persona chat keeps free for a reply whose length nobody named.
_ROOM_FOR_A_REPLY = 256
_ROOM_FOR_REASONING = 1024


@dataclass(frozen=True)
class Plan:
    """A request that has passed every check."""

    prompt: Prompt
    sampling: Sampling
    n: int
    candidates: int

    @property
    def is_ranked(self) -> bool:
        return self.candidates > self.n


@dataclass(frozen=True)
class Predictor:
    spec: PredictorSpec
    engine: Engine
    vocabulary: Vocabulary
    scorer: Scorer | None

    @property
    def input_limit(self) -> int:
        return self._input_limit(room=1)

    def persona_input_limit(self, options: Options, *, reasons: bool) -> int:
        """Persona chat drops history to leave room for the reply."""
        context, default = self.engine.context_tokens, self.spec.generation_params.max_output_tokens
        if options.max_tokens is not None and options.max_tokens >= context:
            raise self._no_room(f"max_tokens is {options.max_tokens}")
        usual = _ROOM_FOR_A_REPLY + (_ROOM_FOR_REASONING if reasons else 0)
        return self._input_limit(room=options.max_tokens or min(default or usual, context // 2))

    def plan(self, prompt: Prompt, options: Options) -> Plan:
        sampling, n = self._sampling(prompt, options), 1
        if isinstance(options, OpenAIOptions):
            self.vocabulary.check(list(options.logit_bias))
            is_json, n = options.response_format["type"] == "json_object", options.n
            sampling = replace(
                sampling, ignore_eos=options.ignore_eos, logit_bias=options.logit_bias, json_object=is_json
            )
            if is_json and options.ignore_eos:
                raise InvalidInput("ignore_eos cannot go with a response_format", code="invalid_request")
            if is_json or options.ignore_eos:  # Default stop words would cut such a reply short.
                sampling = replace(sampling, stop=tuple(options.stop or ()))
        plan = Plan(prompt, sampling, n, max(n, options.best_of or self.spec.generation_params.best_of))
        if plan.is_ranked and self.scorer is None:
            raise InvalidInput("best_of: this model has no reward model to rank candidates", code="no_reward_model")
        return plan

    async def run(self, plan: Plan, emit: Callable[[Delta], None]) -> list[Reply]:
        """All candidates, the best first where they are ranked. `emit` hears of the first `n` as soon as it can."""
        replies = [Reply() for _ in range(plan.candidates)]
        # Greedy candidates would all be the same, so one stands for them all.
        copies = 1 if plan.sampling.temperature else plan.candidates

        def collect(delta: Delta) -> None:
            for index in range(delta.choice, delta.choice + copies):
                replies[index].add(delta)
                if not plan.is_ranked:
                    emit(delta._replace(choice=index))

        TOKENS.labels("prompt").inc(len(plan.prompt.tokens))
        with GENERATION_SECONDS.time():
            await self._generate(plan.prompt, plan.sampling, plan.candidates // copies, collect)
        if plan.is_ranked:
            replies = await self._ranked(plan.prompt, replies)
            for index, reply in enumerate(replies[: plan.n]):
                emit(Delta(index, reply.text, reply.reasoning, reply.tokens, reply.finish))
        return replies

    async def _generate(self, prompt: Prompt, sampling: Sampling, n: int, emit: Callable[[Delta], None]) -> None:
        # JSON is enforced from the first token, which leaves no room to reason.
        form = None if sampling.json_object else prompt.reasoning
        begun = form.opening if form and form.is_opened_by(prompt.text) else ""
        # Stop words apply to the answer, and an engine does not know where that begins.
        stop = sampling.stop if form and (form.is_declared or begun) else ()
        readers = [ReplyReader(form, self.vocabulary.marks, begun, stop) for _ in range(n)]
        generated, all_done = TOKENS.labels("completion"), asyncio.Event()

        def read(piece: Piece) -> None:
            generated.inc(piece.tokens)
            if not readers[piece.choice].done:
                emit(delta := readers[piece.choice].read(piece))
                if delta.finish and all(reader.done for reader in readers):
                    all_done.set()

        if stop:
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
        scores = await asyncio.to_thread(self.scorer, context, [reply.text for reply in replies])
        # One that never got past its reasoning is no answer, whatever the empty text scores.
        pairs = sorted(zip(scores, replies, strict=True), key=lambda pair: (pair[1].is_only_reasoning, -pair[0]))
        return [replace(reply, score=score) for score, reply in pairs]

    def _sampling(self, prompt: Prompt, options: Options) -> Sampling:
        defaults = self.spec.generation_params
        room = self.engine.context_tokens - len(prompt.tokens)
        if options.max_tokens is not None and options.max_tokens > room:
            raise self._no_room(f"the prompt has {len(prompt.tokens)} tokens and max_tokens is {options.max_tokens}")
        fields: dict[str, Any] = {
            name: _given(getattr(options, name), _given(getattr(defaults, name), usual))
            for name, usual in OPENAI_SAMPLING.items()
        }
        return Sampling.asked(
            max_tokens=options.max_tokens or min(defaults.max_output_tokens or room, room),
            seed=options.seed,
            stop=(*_given(options.stop, defaults.stopping_words), *prompt.stop),
            **fields,
        )

    def _input_limit(self, room: int) -> int:
        limit = self.engine.context_tokens - room
        return min(limit, self.spec.generation_params.max_input_tokens or limit)

    def _no_room(self, asked: str) -> InvalidInput:
        return InvalidInput(
            f"{asked}, but this model's context length is {self.engine.context_tokens} tokens for prompt and reply",
            code="context_length_exceeded",
        )


def _given(value: T | None, default: T) -> T:
    return default if value is None else value
