"""A request that has passed every check: its defaults, its limits and its schemas. Every call blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from modelyard import InvalidInput
from modelyard._domain.sampling import OPENAI_SAMPLING
from modelyard._domain.submission import GenerationParams
from modelyard_predictor.engines.interface import Sampling
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.prompts.prompt import Prompt
from modelyard_predictor.schemas.chat import ChatRequest
from modelyard_predictor.schemas.completion import CompletionRequest
from modelyard_predictor.schemas.options import ChoiceOptions, OpenAIOptions, Options
from modelyard_predictor.tools.use import ToolUse

T = TypeVar("T")

# What truncation keeps free for a reply whose length nobody named.
_ROOM_FOR_A_REPLY = 256
_ROOM_FOR_REASONING = 1024
# A response is held in memory, at some hundred bytes for each.
_MAX_LOGPROBS = 2_000_000


@dataclass(frozen=True)
class Plan:
    prompt: Prompt
    sampling: Sampling
    n: int
    candidates: int
    tools: ToolUse | None = None
    echoes: bool = False

    @property
    def is_ranked(self) -> bool:
        return self.candidates > self.n

    @property
    def most_logprobs(self) -> int:
        tokens = self.sampling.max_tokens + (len(self.prompt.tokens) if self.echoes else 0)
        return 0 if self.sampling.top_logprobs is None else self.n * tokens * (self.sampling.top_logprobs + 1)


def check_size(plans: Sequence[Plan]) -> None:
    if sum(plan.most_logprobs for plan in plans) > _MAX_LOGPROBS:
        message = f"logprobs: this could list over {_MAX_LOGPROBS} of them; lower max_tokens, or send fewer prompts"
        raise InvalidInput(message, code="invalid_request")


@dataclass(frozen=True)
class Planner:
    defaults: GenerationParams
    artifact: Artifact
    context_tokens: int
    can_rank: bool

    @property
    def input_limit(self) -> int:
        return self._input_limit(room=1)

    def truncation_limit(self, options: Options) -> int:
        """History is dropped to leave room for the reply."""
        context, default = self.context_tokens, self.defaults.max_output_tokens
        if options.max_tokens is not None and options.max_tokens >= context:
            raise self._no_room(f"max_tokens is {options.max_tokens}")
        usual = _ROOM_FOR_A_REPLY + (_ROOM_FOR_REASONING if self.artifact.reasoning.is_declared else 0)
        return self._input_limit(room=options.max_tokens or min(default or usual, context // 2))

    def plan(self, prompt: Prompt, options: ChoiceOptions) -> Plan:
        sampling, n = self._sampling(prompt, options), options.n
        if isinstance(options, OpenAIOptions):
            sampling = self._with_openai_options(sampling, options)
        tools = options.tool_use() if isinstance(options, ChatRequest) else None
        echoes = isinstance(options, CompletionRequest) and options.echo
        plan = Plan(prompt, sampling, n, max(n, options.best_of or self.defaults.best_of), tools, echoes)
        if plan.is_ranked and not self.can_rank:
            raise InvalidInput("best_of: this model has no reward model to rank candidates", code="no_reward_model")
        return plan

    def _sampling(self, prompt: Prompt, options: Options) -> Sampling:
        room = self.context_tokens - len(prompt.tokens)
        if options.max_tokens is not None and options.max_tokens > room:
            raise self._no_room(f"the prompt has {len(prompt.tokens)} tokens and max_tokens is {options.max_tokens}")
        fields: dict[str, Any] = {
            name: _given(getattr(options, name), _given(getattr(self.defaults, name), usual))
            for name, usual in OPENAI_SAMPLING.items()
        }
        return Sampling.asked(
            max_tokens=_given(options.max_tokens, min(self.defaults.max_output_tokens or room, room)),
            seed=options.seed,
            stop=(*_given(options.stop, self.defaults.stopping_words), *prompt.stop),
            **fields,
        )

    def _with_openai_options(self, sampling: Sampling, options: OpenAIOptions) -> Sampling:
        self.artifact.vocabulary.check([*options.logit_bias, *options.stop_token_ids])
        if options.min_tokens > sampling.max_tokens:
            message = f"min_tokens: it is over the {sampling.max_tokens} tokens that this reply may have"
            raise InvalidInput(message, code="invalid_request")
        schema = options.response_format.enforced()
        return replace(
            sampling,
            # Default stop words would cut such a reply short.
            stop=tuple(options.stop or ()) if schema or options.ignore_eos else sampling.stop,
            stop_tokens=frozenset(options.stop_token_ids),
            ignore_eos=options.ignore_eos,
            min_tokens=options.min_tokens,
            logit_bias=options.logit_bias,
            schema=schema,
            top_logprobs=options.logprobs_to_list,
        )

    def _input_limit(self, room: int) -> int:
        limit = self.context_tokens - room
        return min(limit, self.defaults.max_input_tokens or limit)

    def _no_room(self, asked: str) -> InvalidInput:
        return InvalidInput(
            f"{asked}, but this model's context length is {self.context_tokens} tokens for prompt and reply",
            code="context_length_exceeded",
        )


def _given(value: T | None, default: T) -> T:
    return default if value is None else value
