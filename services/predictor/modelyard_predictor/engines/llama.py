"""llama.cpp, for CPUs.

Its slots share one attention cache, and when that overflows, every running request fails. So a request reserves what it
may use. Most replies are far shorter than their limit, so a long one goes in rounds, each with its own reservation.
"""

import asyncio
import re
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from modelyard import InvalidInput, Unavailable
from modelyard_predictor.concurrency import together
from modelyard_predictor.engines.capacity import Capacity
from modelyard_predictor.engines.child import ChildServer
from modelyard_predictor.engines.choice import Choice
from modelyard_predictor.engines.interface import Activity, Emit, EngineSetup, Sampling
from modelyard_predictor.engines.llama_command import GGUF_NAME, llama_command, llama_environment
from modelyard_predictor.model.artifact import Artifact

_TOKENS_PER_SLOT = 2048
_SHORTEST_ROUND = 256
_PENALTY_WINDOW = 64
_OVERFLOW = "Context size has been exceeded"
_UNFINISHED_CHARACTER = "Failed to parse input at pos"
_MODEL_FAULT = re.compile(r"error loading model(?!.*(alloc|memory))|gguf_init|GGML_ASSERT")
# Given as a grammar, because its `json_schema` option lets SentencePiece models write anything.
_JSON_OBJECT = r"""
root ::= "{" gap (member ("," gap member)*)? "}"
member ::= string ":" gap item
item ::= (root | list | string | number | "true" | "false" | "null") gap
list ::= "[" gap (item ("," gap item)*)? "]"
string ::= ["] ([^"\\\x00-\x1F] | [\\] (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* ["]
number ::= "-"? ("0" | [1-9] [0-9]*) ("." [0-9]+)? ([eE] [+-]? [0-9]+)?
gap ::= "\n"? " "{0,16}
"""


class LlamaEngine:
    name = "llama.cpp"

    def __init__(self, setup: EngineSetup) -> None:
        if not (setup.artifact.folder / GGUF_NAME).exists():
            raise InvalidInput(f"llama.cpp needs {GGUF_NAME}, and this artifact has none", code="model_not_servable")
        self._artifact = setup.artifact
        self.context_tokens = setup.cpu_context_tokens
        wanted = setup.slots * min(self.context_tokens, _TOKENS_PER_SLOT)
        pool = max(self.context_tokens, min(wanted, setup.cache_tokens))
        self._capacity = Capacity(setup.slots, pool)
        self._server = ChildServer(self.name, partial(llama_command, setup, pool), llama_environment(setup))

    async def ready(self) -> None:
        await self._server.ready(_MODEL_FAULT)

    async def watch(self) -> None:
        await self._server.watch()

    def activity(self) -> Activity:
        return self._server.activity()

    def close(self) -> None:
        self._server.close()

    async def generate(self, prompt: list[int], sampling: Sampling, n: int, emit: Emit) -> None:
        choices = [Choice(index, sampling.stop, emit) for index in range(n)]
        length = self._round_length(prompt, sampling, sampling.max_tokens)
        width = min(self._capacity.slots, (self._capacity.tokens - len(prompt)) // length)
        # One after another, so that later waves find the prompt in the cache.
        for start in range(0, n, width):
            await self._round(prompt, sampling, length, choices[start : start + width])
        await together(self._continue(prompt, sampling, choice) for choice in choices if not choice.done)

    async def _continue(self, prompt: list[int], sampling: Sampling, choice: Choice) -> None:
        while not choice.done:
            # The stream leaves out the tokens that end inside a character, so the text is all there is to go by.
            so_far = prompt + await asyncio.to_thread(self._artifact.vocabulary.encode_continuation, choice.text)
            left = min(sampling.max_tokens - choice.tokens, self.context_tokens - len(so_far))
            if left > 0:
                await self._round(so_far, sampling, self._round_length(so_far, sampling, left), [choice])
            else:
                choice.add("", 0, "length")

    def _round_length(self, prompt: list[int], sampling: Sampling, left: int) -> int:
        if sampling.json_object:  # A grammar cannot be taken up halfway.
            return left
        return min(left, max(self._capacity.tokens // self._capacity.slots - len(prompt), _SHORTEST_ROUND))

    async def _round(self, prompt: list[int], sampling: Sampling, length: int, choices: list[Choice]) -> None:
        async with self._capacity.reserve(len(choices), len(prompt) + len(choices) * length):
            reader = _Reader(self._artifact, sampling, [_Progress(choice) for choice in choices])
            try:
                await self._server.stream("/completion", self._body(prompt, sampling, length, choices), reader.take)
            except Unavailable as error:
                if _OVERFLOW in error.message and not sampling.json_object:
                    # A cancelled request keeps its cache until the engine notices. What that interrupts goes on later.
                    await asyncio.sleep(1)
                elif _UNFINISHED_CHARACTER in error.message and not sampling.json_object:
                    # Some builds of llama-server fail when a round ends inside a character, naming no choice.
                    if len(choices) == 1:
                        choices[0].add("", min(length - reader.progress[0].counted, 3))
                else:
                    raise

    def _body(self, prompt: list[int], sampling: Sampling, length: int, choices: list[Choice]) -> dict[str, Any]:
        bias: dict[int, float | bool] = dict(sampling.logit_bias)
        if sampling.ignore_eos:
            bias |= dict.fromkeys(self._artifact.end_tokens, False)
        body: dict[str, Any] = {
            "prompt": prompt,
            "n_cmpl": len(choices),
            "n_predict": length,
            # The order of transformers and vLLM. Its own applies the temperature after top_p and min_p.
            "samplers": ["penalties", "top_k", "temperature", "top_p", "min_p"],
            "temperature": sampling.temperature,
            "top_k": sampling.top_k if sampling.temperature else 1,
            "top_p": sampling.top_p,
            "min_p": sampling.min_p,
            "presence_penalty": sampling.presence_penalty,
            "frequency_penalty": sampling.frequency_penalty,
            "repeat_penalty": 1.0,
            "repeat_last_n": _PENALTY_WINDOW,
            "stop": sampling.stop,
            "ignore_eos": sampling.ignore_eos,
            "logit_bias": list(bias.items()),
            "stream": True,
            "response_fields": ["index", "content", "tokens", "stop", "stop_type", "tokens_predicted"],
        }
        if sampling.seed is not None:
            # llama.cpp counts up from the seed for each choice. Later waves and rounds must not repeat those.
            body["seed"] = hash((sampling.seed, sampling.seed < 0, choices[0].index, choices[0].tokens)) % 2**30
        if sampling.json_object:
            body["grammar"] = _JSON_OBJECT
        return body


@dataclass
class _Progress:
    choice: Choice
    counted: int = 0
    # Tokens whose text the engine holds back as the possible start of a stop word.
    held: list[int] = field(default_factory=list)
    over: bool = False


@dataclass
class _Reader:
    """Turns the events of one round into pieces."""

    artifact: Artifact
    sampling: Sampling
    progress: list[_Progress]

    def take(self, event: dict[str, Any]) -> bool:
        progress = self.progress[event["index"]]
        choice, text, tokens = progress.choice, event["content"], event["tokens_predicted"] - progress.counted
        progress.counted += tokens
        if not self.artifact.end_tokens.isdisjoint(event["tokens"]):
            # llama.cpp knows only a few end tokens of a model, and would go on after the others.
            choice.add(self._held_text(progress), tokens, "stop")
        elif not event["stop"]:
            progress.held = [] if text else progress.held + event["tokens"]
            choice.add(text, tokens)
        elif event["stop_type"] == "word":
            choice.add("", tokens, "stop")
        elif event["stop_type"] == "eos":
            choice.add(self._held_text(progress), tokens, "stop")
        else:
            is_last = choice.tokens + tokens >= self.sampling.max_tokens or not progress.counted
            choice.add(self._held_text(progress), tokens, "length" if is_last else None)
        progress.over = progress.over or choice.done or event["stop"]
        return all(progress.over for progress in self.progress)

    def _held_text(self, progress: _Progress) -> str:
        return "".join(map(self.artifact.vocabulary.decoder(), progress.held)) if progress.held else ""
