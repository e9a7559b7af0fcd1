"""llama.cpp, for CPUs.

Its slots share one attention cache, and when that overflows, every running request fails. So a request reserves what it
may use. Most replies are far shorter than their limit, so a long one goes in rounds, each with its own reservation.
"""

import re
from contextlib import suppress
from functools import partial
from typing import Any

from modelyard import InvalidInput, Unavailable
from modelyard._domain.artifact_files import GGUF_FILE
from modelyard._domain.attention_cache import pool_tokens
from modelyard_predictor.concurrency import together
from modelyard_predictor.engines.capacity import Capacity
from modelyard_predictor.engines.child import ChildServer
from modelyard_predictor.engines.choice import TokenChoice, guided_choices
from modelyard_predictor.engines.interface import Activity, Emit, EngineSetup, Logprob, Sampling
from modelyard_predictor.engines.llama_command import llama_command, llama_environment
from modelyard_predictor.engines.llama_penalties import PromptOffset
from modelyard_predictor.engines.llama_request import (
    UNFINISHED_CHARACTER,
    completion_body,
    one_letter_body,
    waiting_out_overflow,
)
from modelyard_predictor.engines.llama_steps import Stepper
from modelyard_predictor.engines.llama_stream import Reader, take_for_all

_SHORTEST_ROUND = 256
_ANY_SLOT = -1
_MODEL_FAULT = re.compile(r"error loading model(?!.*(alloc|memory))|gguf_init|GGML_ASSERT")


class LlamaEngine:
    name = "llama.cpp"

    def __init__(self, setup: EngineSetup) -> None:
        if not (setup.artifact.folder / GGUF_FILE).exists():
            raise InvalidInput(f"llama.cpp needs {GGUF_FILE}, and this artifact has none", code="model_not_servable")
        self._artifact = setup.artifact
        self.context_tokens = setup.cpu_context_tokens
        pool = pool_tokens(self.context_tokens, setup.spec.slots_on(self.name), setup.cache_tokens)
        self._capacity = Capacity(setup.spec.slots_on(self.name), pool)
        self._server = ChildServer(self.name, partial(llama_command, setup, pool), llama_environment(setup))
        self._stepper = Stepper(self._server, self._capacity, self._artifact)
        # Not every llama-server has llguidance, and llama.cpp shows it SentencePiece's tokens without their spaces.
        self._has_grammars = not setup.settings.llama_server and setup.artifact.vocabulary.is_byte_level

    async def ready(self) -> None:
        await self._server.ready(_MODEL_FAULT)

    async def watch(self) -> None:
        await self._server.watch()

    def activity(self) -> Activity:
        return self._server.activity()

    def close(self) -> None:
        self._server.close()

    async def generate(self, prompt: list[int], sampling: Sampling, n: int, emit: Emit) -> None:
        choices = await guided_choices(n, self._artifact, sampling, emit)
        if sampling.top_logprobs is None and not sampling.schema:
            await self._begin(prompt, sampling, choices)
            await together(self._continue(prompt, sampling, choice) for choice in choices if not choice.done)
            return
        # The engine's own grammar is faster, so it runs for as long as the choice's guide agrees with it.
        if sampling.top_logprobs is None and self._has_grammars:
            with suppress(InvalidInput):  # Its llguidance is older, and may refuse the schema.
                await self._begin(prompt, sampling, choices)
        await together(self._stepper.generate(prompt, sampling, choice) for choice in choices)

    async def prompt_logprobs(self, prompt: list[int], top: int) -> list[Logprob]:
        message = (
            "echo with logprobs: llama.cpp gives none for a prompt; "
            "deploy this model in a serving class whose engine is transformers or vllm"
        )
        raise InvalidInput(message, code="unsupported_by_engine")

    async def _begin(self, prompt: list[int], sampling: Sampling, choices: list[TokenChoice]) -> None:
        length = self._round_length(len(prompt), self._tokens_left(prompt, sampling, choices[0]))
        shared = 0 if _restarts(sampling) else len(prompt)
        width = min(self._capacity.slots, (self._capacity.tokens - shared) // (len(prompt) - shared + length))
        # One after another, so that later waves find the prompt in the cache.
        for start in range(0, len(choices), width):
            await self._round(prompt, sampling, length, choices[start : start + width])

    async def _continue(self, prompt: list[int], sampling: Sampling, choice: TokenChoice) -> None:
        while not choice.done:
            if left := self._tokens_left(prompt, sampling, choice):
                length = self._round_length(len(prompt) + len(choice.ids), left)
                await self._round(prompt, sampling, length, [choice])
            else:
                choice.add("", 0, "length")

    def _tokens_left(self, prompt: list[int], sampling: Sampling, choice: TokenChoice) -> int:
        """Until the reply is cut off, or until it may end."""
        limit = sampling.min_tokens if choice.tokens < sampling.min_tokens else sampling.max_tokens
        return max(min(limit - choice.tokens, self.context_tokens - len(prompt) - len(choice.ids)), 0)

    def _round_length(self, so_far: int, left: int) -> int:
        return min(left, max(self._capacity.tokens // self._capacity.slots - so_far, _SHORTEST_ROUND))

    async def _round(self, prompt: list[int], sampling: Sampling, length: int, choices: list[TokenChoice]) -> None:
        """Several choices share a round only at their start."""
        so_far = prompt + choices[0].ids
        copies = len(choices) if _restarts(sampling) else 1
        tokens = copies * len(so_far) + len(choices) * length
        async with self._capacity.reserve(len(choices), tokens), waiting_out_overflow():
            if _restarts(sampling):
                slots = await self._read_prompt(so_far, copies)
                await together(map(partial(self._round_in_slot, prompt, sampling, length), choices, slots))
            else:
                await self._request(prompt, sampling, length, choices, _ANY_SLOT)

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
        body = completion_body(prompt + choices[0].ids, sampling, length, choices, offset, self._artifact)
        if sampling.schema:
            body["grammar"] = "%llguidance {}\nstart: %json " + sampling.schema
        try:
            await self._server.stream("/completion", body | {"id_slot": slot}, partial(take_for_all, readers))
        except Unavailable as error:
            if UNFINISHED_CHARACTER not in error.message:
                raise
            if len(choices) == 1:  # The error names no choice.
                choices[0].add("", min(length - readers[0].counted, 3))

    async def _read_prompt(self, prompt: list[int], count: int) -> list[int]:
        """Has that many slots take in the prompt, and says which."""
        slots: list[int] = []

        def take(event: dict[str, Any]) -> bool:
            if event["stop"]:
                slots.append(event["id_slot"])
            return len(slots) == count

        body = one_letter_body(prompt, self._artifact) | {"n_cmpl": count, "stream": True}
        await self._server.stream("/completion", body, take)
        return slots


def _restarts(sampling: Sampling) -> bool:
    """Whether a request is cut off and made again whenever its `PromptOffset` is outdated."""
    return bool(sampling.presence_penalty) and not sampling.schema
