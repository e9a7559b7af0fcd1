"""OpenAI's sampling options as one logits processor.

transformers has no presence or frequency penalty, and draws from the global generator, where one request would disturb
another's seed. So this draws the token itself, and leaves a greedy `generate` no other.
"""

import secrets
from collections.abc import Sequence
from typing import Any

import torch
from transformers import MinPLogitsWarper, RepetitionPenaltyLogitsProcessor, TopKLogitsWarper, TopPLogitsWarper

from modelyard_predictor.engines.choice import TokenChoice
from modelyard_predictor.engines.interface import Logprob, Sampling


def logprobs_of(tokens: Sequence[int], logits: torch.Tensor, top: int) -> list[Logprob]:
    """`logits` has a row for each token."""
    rows = logits.float().log_softmax(-1)
    values, likeliest = (part.tolist() for part in rows.topk(min(top, rows.shape[-1])))
    return [
        Logprob(token, rows[at, token].item(), dict(zip(likeliest[at], values[at], strict=True)))
        for at, token in enumerate(tokens)
    ]


class Sampler:
    def __init__(
        self, sampling: Sampling, prompt_length: int, end_tokens: frozenset[int], choices: list[TokenChoice]
    ) -> None:
        self._sampling = sampling
        self._prompt_length = prompt_length
        self._end_tokens = end_tokens
        self._choices = choices
        self._logits = torch.empty(0)
        seed = secrets.randbits(32) if sampling.seed is None else sampling.seed
        self._generator = torch.Generator().manual_seed(hash((seed, seed < 0, choices[0].index)))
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
        self._logits = scores
        scores = self._adjusted(sequences, self._allowed(sequences, scores.clone()))
        if not self._sampling.temperature:
            return scores
        scores = scores / self._sampling.temperature
        for keep_likely in self._filters:
            scores = keep_likely(sequences, scores)
        drawn = torch.multinomial(scores.softmax(-1).cpu(), 1, generator=self._generator)
        return torch.full_like(scores, -torch.inf).scatter(1, drawn.to(scores.device), 0)

    def logprobs(self, drawn: list[int]) -> Sequence[Logprob | None]:
        top = self._sampling.top_logprobs
        return [None] * len(drawn) if top is None else logprobs_of(drawn, self._logits, top)

    def _allowed(self, sequences: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        generated = sequences.shape[1] - self._prompt_length
        scores[:, list(self._sampling.forbidden(self._end_tokens, generated))] = -torch.inf
        for row, choice in enumerate(self._choices):
            if choice.guide and not choice.done:
                allowed = torch.frombuffer(bytearray(choice.guide.allowed_after(choice.ids)), dtype=torch.uint8)
                scores[row, len(allowed) :] = -torch.inf
                scores[row, : len(allowed)].masked_fill_(allowed.to(scores.device) == 0, -torch.inf)
        return scores

    def _adjusted(self, sequences: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if bias := self._sampling.logit_bias:
            scores[:, list(bias)] += scores.new_tensor(list(bias.values()))
        if self._sampling.repetition_penalty != 1:
            scores = self._penalize_repetition(sequences, scores)
        presence, frequency = self._sampling.presence_penalty, self._sampling.frequency_penalty
        if presence or frequency:
            replies = sequences[:, self._prompt_length :]
            counts = torch.zeros_like(scores).scatter_add(1, replies, torch.ones_like(replies, dtype=scores.dtype))
            scores = scores - frequency * counts - presence * (counts > 0)
        return scores
