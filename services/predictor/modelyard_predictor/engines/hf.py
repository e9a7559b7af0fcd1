"""transformers, for the models that the other engines do not take. Each request runs `generate` in a thread."""

import asyncio
import io
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr
from typing import Any

import torch
from transformers import AutoModelForCausalLM, DynamicCache, DynamicLayer, GenerationConfig

from modelyard import InvalidInput
from modelyard_predictor.engines.capacity import Capacity
from modelyard_predictor.engines.choice import TokenChoice, guided_choices
from modelyard_predictor.engines.hf_sampler import Sampler, logprobs_of
from modelyard_predictor.engines.interface import Activity, Emit, EngineSetup, Logprob, Piece, Sampling
from modelyard_predictor.model.pretrained import load_pretrained

# Its new name is unknown to early releases of transformers 5, and the old one works in all of them.
warnings.filterwarnings("ignore", "`past_key_values` is deprecated")
# The logits of a whole prompt could take more memory than the model.
_SCORED_AT_ONCE = 256


class TransformersEngine:
    name = "transformers"

    def __init__(self, setup: EngineSetup) -> None:
        if setup.spec.engine_args:
            raise InvalidInput("the transformers engine takes no engine_args", code="invalid_setting")
        self._artifact = setup.artifact
        self.context_tokens = setup.cpu_context_tokens
        # compressed-tensors draws progress bars that no option turns off.
        with redirect_stderr(io.StringIO()), torch.no_grad():
            self._model = load_pretrained(AutoModelForCausalLM, setup.artifact.folder, setup.threads)
            # The first pass also unpacks the weights, which must not happen in two threads at once.
            cache = getattr(self._model(self._batch([0]), use_cache=True), "past_key_values", None)
        # The model's own would add sampling defaults, such as a repetition penalty, that the other engines lack.
        self._model.generation_config = GenerationConfig()
        self._can_share_prefill = type(cache) is DynamicCache and all(type(x) is DynamicLayer for x in cache.layers)
        self._capacity = Capacity(setup.spec.slots_on(self.name), max(self.context_tokens, setup.cache_tokens))
        self._threads = ThreadPoolExecutor(setup.spec.slots_on(self.name))

    async def ready(self) -> None:
        pass

    async def watch(self) -> None:
        await asyncio.Event().wait()

    def activity(self) -> Activity:
        """Called on the event loop's thread, whose own work does not count."""
        return Activity(time.process_time() - time.thread_time())

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def generate(self, prompt: list[int], sampling: Sampling, n: int, emit: Emit) -> None:
        loop, cancelled = asyncio.get_running_loop(), threading.Event()

        def deliver(piece: Piece) -> None:
            if not cancelled.is_set():  # It may have been cancelled while the piece was on its way.
                emit(piece)

        def hand_over(piece: Piece) -> None:
            if not cancelled.is_set():
                loop.call_soon_threadsafe(deliver, piece)

        choices = await guided_choices(n, self._artifact, sampling, hand_over)
        # The cache grows only as it is used, so the prompts are what must fit.
        width = min(self._capacity.slots, self._capacity.tokens // len(prompt))
        try:
            for start in range(0, n, width):
                wave = choices[start : start + width]
                async with self._capacity.reserve(len(wave), len(wave) * len(prompt)):
                    await loop.run_in_executor(self._threads, self._run, prompt, sampling, wave, cancelled)
        finally:
            cancelled.set()

    async def prompt_logprobs(self, prompt: list[int], top: int) -> list[Logprob]:
        async with self._capacity.reserve(1, len(prompt)):
            return await asyncio.get_running_loop().run_in_executor(self._threads, self._score, prompt, top)

    @torch.inference_mode()
    def _score(self, prompt: list[int], top: int) -> list[Logprob]:
        step, scored = _SCORED_AT_ONCE if self._can_share_prefill else len(prompt), []
        cache: dict[str, Any] = {}
        for start in range(0, len(prompt) - 1, step):
            output = self._model(self._batch(prompt[:-1][start : start + step]), use_cache=True, **cache)
            cache = {"past_key_values": output.get("past_key_values")}
            scored += logprobs_of(prompt[1:][start : start + step], output.logits[0], top)
        return scored

    @torch.inference_mode()
    def _run(
        self, prompt: list[int], sampling: Sampling, choices: list[TokenChoice], cancelled: threading.Event
    ) -> None:
        inputs = self._batch(prompt).repeat(len(choices), 1)
        cache: dict[str, Any] = {}
        if self._can_share_prefill and len(choices) > 1 and len(prompt) > 1:
            cache["past_key_values"] = self._model.base_model(inputs[:1, :-1], use_cache=True).past_key_values
            cache["past_key_values"].batch_repeat_interleave(len(choices))
        sampler = Sampler(sampling, len(prompt), self._artifact.end_tokens, choices)
        self._model.generate(
            inputs,
            attention_mask=torch.ones_like(inputs),
            generation_config=GenerationConfig(max_new_tokens=sampling.max_tokens, do_sample=False, use_cache=True),
            logits_processor=[sampler],
            stopping_criteria=[_listener(choices, sampler, cancelled)],
            **cache,
        )

    def _batch(self, tokens: list[int]) -> torch.Tensor:
        return torch.tensor([tokens], device=self._model.device)


def _listener(choices: list[TokenChoice], sampler: Sampler, cancelled: threading.Event) -> Callable[..., torch.Tensor]:
    """A stopping criterion, because unlike a streamer it sees every row and can end each one."""

    def listen(sequences: torch.Tensor, _scores: object, **_: object) -> torch.Tensor:
        drawn = sequences[:, -1].tolist()
        for choice, token, logprob in zip(choices, drawn, sampler.logprobs(drawn), strict=True):
            choice.add_token(token, logprob=logprob)
        return torch.tensor([choice.done or cancelled.is_set() for choice in choices], device=sequences.device)

    return listen
