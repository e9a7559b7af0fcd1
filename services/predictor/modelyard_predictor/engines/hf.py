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
from modelyard_predictor.engines.choice import TokenChoice
from modelyard_predictor.engines.hf_sampler import Sampler
from modelyard_predictor.engines.interface import Activity, Emit, EngineSetup, Piece, Sampling
from modelyard_predictor.model.pretrained import load_pretrained

# Its new name is unknown to early releases of transformers 5, and the old one works in all of them.
warnings.filterwarnings("ignore", "`past_key_values` is deprecated")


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
        self._capacity = Capacity(setup.slots, max(self.context_tokens, setup.cache_tokens))
        self._threads = ThreadPoolExecutor(setup.slots)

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
        if sampling.json_object:
            raise InvalidInput("response_format: not supported by this model's engine", code="invalid_request")
        loop, cancelled = asyncio.get_running_loop(), threading.Event()

        def hand_over(piece: Piece) -> None:
            if not cancelled.is_set():
                loop.call_soon_threadsafe(emit, piece)

        choices = [TokenChoice(index, self._artifact, sampling, hand_over) for index in range(n)]
        # The cache grows only as it is used, so the prompts are what must fit.
        width = min(self._capacity.slots, self._capacity.tokens // len(prompt))
        try:
            for start in range(0, n, width):
                wave = choices[start : start + width]
                async with self._capacity.reserve(len(wave), len(wave) * len(prompt)):
                    await loop.run_in_executor(self._threads, self._run, prompt, sampling, wave, cancelled)
        finally:
            cancelled.set()

    async def next_logprobs(self, prompt: list[int], count: int) -> dict[int, float]:
        async with self._capacity.reserve(1, len(prompt)):
            return await asyncio.get_running_loop().run_in_executor(self._threads, self._top_logprobs, prompt, count)

    @torch.inference_mode()
    def _top_logprobs(self, prompt: list[int], count: int) -> dict[int, float]:
        inputs = self._batch(prompt)
        config = GenerationConfig(max_new_tokens=1, do_sample=False, output_logits=True, return_dict_in_generate=True)
        output = self._model.generate(inputs, attention_mask=torch.ones_like(inputs), generation_config=config)
        logprobs = output.logits[0][0].float().log_softmax(-1)
        values, tokens = logprobs.topk(min(count, len(logprobs)))
        return dict(zip(tokens.tolist(), values.tolist(), strict=True))

    @torch.inference_mode()
    def _run(
        self, prompt: list[int], sampling: Sampling, choices: list[TokenChoice], cancelled: threading.Event
    ) -> None:
        inputs = self._batch(prompt).repeat(len(choices), 1)
        cache: dict[str, Any] = {}
        if self._can_share_prefill and len(choices) > 1 and len(prompt) > 1:
            cache["past_key_values"] = self._model.base_model(inputs[:1, :-1], use_cache=True).past_key_values
            cache["past_key_values"].batch_repeat_interleave(len(choices))
        self._model.generate(
            inputs,
            attention_mask=torch.ones_like(inputs),
            generation_config=GenerationConfig(max_new_tokens=sampling.max_tokens, do_sample=False, use_cache=True),
            logits_processor=[Sampler(sampling, len(prompt), self._artifact.end_tokens, choices[0].index)],
            stopping_criteria=[_listener(choices, cancelled)],
            **cache,
        )

    def _batch(self, tokens: list[int]) -> torch.Tensor:
        return torch.tensor([tokens], device=self._model.device)


def _listener(choices: list[TokenChoice], cancelled: threading.Event) -> Callable[..., torch.Tensor]:
    """A stopping criterion, because unlike a streamer it sees every row and can end each one."""

    def listen(sequences: torch.Tensor, _scores: object, **_: object) -> torch.Tensor:
        for choice, token in zip(choices, sequences[:, -1].tolist(), strict=True):
            choice.add_token(token)
        return torch.tensor([choice.done or cancelled.is_set() for choice in choices], device=sequences.device)

    return listen
