"""OpenAI's sampling options as one logits processor.

transformers has no presence or frequency penalty, and draws from the global generator, where one request would disturb
another's seed. So this draws the token itself, and leaves a greedy `generate` no other.
"""

import secrets
from typing import Any

import torch
from transformers import MinPLogitsWarper, RepetitionPenaltyLogitsProcessor, TopKLogitsWarper, TopPLogitsWarper

from modelyard_predictor.engines.interface import Sampling


class Sampler:
    def __init__(self, sampling: Sampling, prompt_length: int, end_tokens: frozenset[int], first_choice: int) -> None:
        self._sampling = sampling
        self._prompt_length = prompt_length
        self._bias = dict(sampling.logit_bias) | dict.fromkeys(end_tokens if sampling.ignore_eos else (), -torch.inf)
        seed = secrets.randbits(32) if sampling.seed is None else sampling.seed
        self._generator = torch.Generator().manual_seed(hash((seed, seed < 0, first_choice)))
        self._filters: list[Any] = []
        if sampling.top_k:
            self._filters.append(TopKLogitsWarper(sampling.top_k))
        # min_p comes before top_p, as in vLLM, whose order cannot be changed.
        if sampling.min_p:
            self._filters.append(MinPLogitsWarper(sampling.min_p))
        if sampling.top_p < 1:
            self._filters.append(TopPLogitsWarper(sampling.top_p))
        self._penalize_repetition: Any = RepetitionPenaltyLogitsProcessor(float(sampling.repetition_penalty))

    def __call__(self, sequences: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores = self._adjusted(sequences, scores)
        if not self._sampling.temperature:
            return scores
        scores = scores / self._sampling.temperature
        for keep_likely in self._filters:
            scores = keep_likely(sequences, scores)
        drawn = torch.multinomial(scores.softmax(-1).cpu(), 1, generator=self._generator)
        return torch.full_like(scores, -torch.inf).scatter(1, drawn.to(scores.device), 0)

    def _adjusted(self, sequences: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if self._bias:
            scores[:, list(self._bias)] += scores.new_tensor(list(self._bias.values()))
        if self._sampling.repetition_penalty != 1:
            scores = self._penalize_repetition(sequences, scores)
        presence, frequency = self._sampling.presence_penalty, self._sampling.frequency_penalty
        if presence or frequency:
            replies = sequences[:, self._prompt_length :]
            counts = torch.zeros_like(scores).scatter_add(1, replies, torch.ones_like(replies, dtype=scores.dtype))
            scores = scores - frequency * counts - presence * (counts > 0)
        return scores
