"""llama.cpp, for CPUs.

Its slots share one attention cache, and when that overflows, every running request fails. So a request reserves what it
may use. Most replies are far shorter than their limit, so a long one goes in rounds, each with its own reservation.
"""

import asyncio
import math
import re
from functools import partial
from typing import Any

from modelyard import InvalidInput, Unavailable
from modelyard._domain.attention_cache import pool_tokens
from modelyard_predictor.concurrency import together
from modelyard_predictor.engines.capacity import Capacity
from modelyard_predictor.engines.child import ChildServer
from modelyard_predictor.engines.choice import TokenChoice
from modelyard_predictor.engines.interface import Activity, Emit, EngineSetup, Sampling
from modelyard_predictor.engines.llama_command import GGUF_NAME, llama_command, llama_environment
from modelyard_predictor.engines.llama_penalties import PromptOffset
from modelyard_predictor.engines.llama_stream import EVENT_FIELDS, Reader, take_for_all

_SHORTEST_ROUND = 256
_ANY_SLOT = -1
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
        pool = pool_tokens(self.context_tokens, setup.slots, setup.cache_tokens)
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
        choices = [TokenChoice(index, self._artifact, sampling, emit) for index in range(n)]
        length = self._round_length(len(prompt), sampling, sampling.max_tokens)
        shared = 0 if _restarts(sampling) else len(prompt)
        width = min(self._capacity.slots, (self._capacity.tokens - shared) // (len(prompt) - shared + length))
        # One after another, so that later waves find the prompt in the cache.
        for start in range(0, n, width):
            await self._round(prompt, sampling, length, choices[start : start + width])
        await together(self._continue(prompt, sampling, choice) for choice in choices if not choice.done)

    async def next_logprobs(self, prompt: list[int], count: int) -> dict[int, float]:
        async with self._capacity.reserve(1, len(prompt) + 1):
            events = await self._read_prompt(prompt, 1, n_probs=count)
        top = events[0]["completion_probabilities"][0]["top_logprobs"]
        # JSON has null for NaN.
        return {entry["id"]: math.nan if entry["logprob"] is None else entry["logprob"] for entry in top}

    async def _continue(self, prompt: list[int], sampling: Sampling, choice: TokenChoice) -> None:
        while not choice.done:
            if left := self._tokens_left(prompt, sampling, choice):
                length = self._round_length(len(prompt) + len(choice.ids), sampling, left)
                await self._round(prompt, sampling, length, [choice])
            else:
                choice.add("", 0, "length")

    def _tokens_left(self, prompt: list[int], sampling: Sampling, choice: TokenChoice) -> int:
        return max(min(sampling.max_tokens - choice.tokens, self.context_tokens - len(prompt) - len(choice.ids)), 0)

    def _round_length(self, so_far: int, sampling: Sampling, left: int) -> int:
        if sampling.json_object:  # A grammar cannot be taken up halfway.
            return left
        return min(left, max(self._capacity.tokens // self._capacity.slots - so_far, _SHORTEST_ROUND))

    async def _round(self, prompt: list[int], sampling: Sampling, length: int, choices: list[TokenChoice]) -> None:
        """Several choices share a round only at their start."""
        so_far = prompt + choices[0].ids
        copies = len(choices) if _restarts(sampling) else 1
        async with self._capacity.reserve(len(choices), copies * len(so_far) + len(choices) * length):
            try:
                if _restarts(sampling):
                    slots = [event["id_slot"] for event in await self._read_prompt(so_far, copies) if event["stop"]]
                    await together(map(partial(self._round_in_slot, prompt, sampling, length), choices, slots))
                else:
                    await self._request(prompt, sampling, length, choices, _ANY_SLOT)
            except Unavailable as error:
                if _OVERFLOW not in error.message or sampling.json_object:
                    raise
                # A cancelled request keeps its cache until the engine notices. What that interrupts goes on later.
                await asyncio.sleep(1)

    async def _round_in_slot(
        self, prompt: list[int], sampling: Sampling, length: int, choice: TokenChoice, slot: int
    ) -> None:
        """Each request waits for the slot that the last was cut off in, and so finds all of its prompt cached."""
        end = max(choice.tokens, len(choice.ids)) + length
        while not choice.done and (left := end - max(choice.tokens, len(choice.ids))) > 0:
            await self._request(prompt, sampling, left, [choice], slot)

    async def _request(
        self, prompt: list[int], sampling: Sampling, length: int, choices: list[TokenChoice], slot: int
    ) -> None:
        offset = PromptOffset(sampling, prompt, choices[0].ids)
        readers = [Reader(choice, self._artifact.vocabulary, sampling, offset) for choice in choices]
        body = self._body(prompt + choices[0].ids, sampling, length, choices, offset) | {"id_slot": slot}
        try:
            await self._server.stream("/completion", body, partial(take_for_all, readers))
        except Unavailable as error:
            # Some builds of llama-server fail when a round ends inside a character, naming no choice.
            if _UNFINISHED_CHARACTER not in error.message or sampling.json_object:
                raise
            if len(choices) == 1:
                choices[0].add("", min(length - readers[0].counted, 3))

    async def _read_prompt(self, prompt: list[int], slots: int, **options: int) -> list[dict[str, Any]]:
        """Have that many slots take in the prompt. The events are those of one token in each."""
        events: list[dict[str, Any]] = []

        def take(event: dict[str, Any]) -> bool:
            events.append(event)
            return sum(event["stop"] for event in events) == slots

        # A token that ends inside a character would get no event.
        letter = self._artifact.vocabulary.encode_continuation("a")[-1]
        body = {"prompt": prompt, "n_cmpl": slots, "n_predict": 1, "top_k": 1, "logit_bias": [[letter, 1e4]]}
        await self._server.stream("/completion", body | options | {"stream": True}, take)
        return events

    def _body(
        self, so_far: list[int], sampling: Sampling, length: int, choices: list[TokenChoice], offset: PromptOffset
    ) -> dict[str, Any]:
        bias: dict[int, float | bool] = offset.bias()
        bias |= {token: bias.get(token, 0) + amount for token, amount in sampling.logit_bias.items()}
        if sampling.ignore_eos:
            bias |= dict.fromkeys(self._artifact.end_tokens, False)
        body: dict[str, Any] = {
            "prompt": so_far,
            "n_cmpl": len(choices),
            "n_predict": length,
            # vLLM's order. Its own applies the temperature after top_p and min_p.
            "samplers": ["penalties", "top_k", "temperature", "min_p", "top_p"],
            "temperature": sampling.temperature,
            "top_k": sampling.top_k if sampling.temperature else 1,
            "top_p": sampling.top_p,
            "min_p": sampling.min_p,
            "presence_penalty": sampling.presence_penalty,
            "frequency_penalty": sampling.frequency_penalty,
            "repeat_penalty": sampling.repetition_penalty,
            "repeat_last_n": len(so_far) + length,
            # These only spare it work, as a choice finds its own. Holding back others, it would hide whole characters.
            "stop": [word for word in sampling.stop if word.isascii()],
            "logit_bias": list(bias.items()),
            "stream": True,
            "response_fields": EVENT_FIELDS,
        }
        if sampling.seed is not None:
            # llama.cpp counts up from the seed for each choice. Later waves and rounds must not repeat those.
            body["seed"] = hash((sampling.seed, sampling.seed < 0, choices[0].index, choices[0].tokens)) % 2**30
        if sampling.json_object:
            body["grammar"] = _JSON_OBJECT
        return body


def _restarts(sampling: Sampling) -> bool:
    """Whether a request is cut off and made again whenever its `PromptOffset` is outdated."""
    return bool(sampling.presence_penalty) and not sampling.json_object
