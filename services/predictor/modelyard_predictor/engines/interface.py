"""What the predictor asks of an engine: token ids in, pieces of text out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, Self

from modelyard._domain.serving import PredictorSpec
from modelyard_predictor.environment import usable_cores
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.settings import PredictorSettings

Finish = Literal["stop", "length"]

# vLLM samples no colder than this, where the result is all but greedy anyway.
_COLDEST = 0.01
_SMALLEST_TOP_P = 1e-9
_NO_SEED = -1


@dataclass(frozen=True)
class Sampling:
    max_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int = 0
    min_p: float = 0.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    # As in transformers, it counts the prompt too. The two above count only the reply.
    repetition_penalty: float = 1.0
    seed: int | None = None
    stop: tuple[str, ...] = ()
    # They end a reply as the model's own end tokens do.
    stop_tokens: frozenset[int] = frozenset()
    ignore_eos: bool = False
    # Nothing ends a reply before it has this many, which is at most `max_tokens`.
    min_tokens: int = 0
    logit_bias: Mapping[int, float] = field(default_factory=dict)
    # A JSON schema that has passed `enforceable`.
    schema: str | None = None
    # How many of the likeliest tokens to list at each place, at most 20. None is for no log probabilities at all.
    top_logprobs: int | None = None

    @classmethod
    def asked(cls, *, temperature: float, top_p: float, top_k: int, seed: int | None, **others: Any) -> Self:
        """With the special values that callers send replaced by ones that every engine reads alike."""
        return cls(
            temperature=temperature if temperature >= _COLDEST else 0.0,
            top_p=max(top_p, _SMALLEST_TOP_P),
            top_k=max(top_k, 0),
            seed=None if seed == _NO_SEED else seed,
            **others,
        )

    def forbidden(self, end_tokens: frozenset[int], generated: int) -> frozenset[int]:
        """The tokens that may not come next."""
        if generated < self.min_tokens:
            return end_tokens | self.stop_tokens
        return end_tokens - self.stop_tokens if self.ignore_eos else frozenset()


class Logprob(NamedTuple):
    """A token and the likeliest ones at its place, as the model gave them: before any sampling option or schema."""

    token: int
    # None for a prompt's first token, which nothing predicts.
    logprob: float | None
    top: Mapping[int, float]


class Piece(NamedTuple):
    """More of one choice. `tokens` counts those generated since its last piece, and only its last has a `finish`."""

    choice: int
    text: str
    tokens: int
    finish: Finish | None = None
    logprobs: tuple[Logprob, ...] = ()


Emit = Callable[[Piece], None]


class Activity(NamedTuple):
    """What the system says of an engine's threads and processes."""

    cpu_seconds: float
    is_suspended: bool = False


@dataclass(frozen=True)
class EngineSetup:
    artifact: Artifact
    spec: PredictorSpec
    settings: PredictorSettings

    @property
    def threads(self) -> int:
        return self.settings.engine_threads or usable_cores()

    @property
    def cache_tokens(self) -> int:
        return self.artifact.cache_tokens(self.settings.kv_cache_mib)

    @property
    def cpu_context_tokens(self) -> int:
        """A context of 128k tokens can need more memory than the weights, so only a serving class may ask for it."""
        return self.artifact.context_tokens(self.spec.context_tokens or self.cache_tokens)


class Engine(Protocol):
    """Creating one starts it. `InvalidInput` means that the model or the request can never work."""

    name: str

    @property
    def context_tokens(self) -> int:
        """It is final once the engine is ready."""

    async def ready(self) -> None: ...

    async def generate(self, prompt: list[int], sampling: Sampling, n: int, emit: Emit) -> None:
        """Sample `n` choices, each ending at an end token, a stop word or `max_tokens`. Cancel it to stop the work."""

    async def prompt_logprobs(self, prompt: list[int], top: int) -> list[Logprob]:
        """One for each token after the first."""

    async def watch(self) -> None:
        """Never returns, but raises `Unavailable` when the engine dies."""

    def activity(self) -> Activity: ...

    def close(self) -> None: ...
