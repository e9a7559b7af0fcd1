"""Figures derived from raw timestamps. Percentiles interpolate linearly."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

import numpy as np

from modelyard_checker.exchange import Exchange, FailureKind

_SHOWN_ERRORS = 3


def mean(values: Sequence[float]) -> float | None:
    return sum(values) / len(values) if values else None


def percentiles(values: Sequence[float], ranks: Sequence[int]) -> dict[str, float | None]:
    figures = np.percentile(values, ranks).tolist() if values else [None] * len(ranks)
    return {str(rank): figure for rank, figure in zip(ranks, figures, strict=True)}


def failures_by_kind(exchanges: Sequence[Exchange]) -> dict[str, int]:
    return {kind: sum(each.failure == kind for each in exchanges) for kind in get_args(FailureKind)}


def commonest_errors(exchanges: Sequence[Exchange]) -> list[str]:
    counts = Counter(each.message for each in exchanges if each.failure)
    return [message for message, _ in counts.most_common(_SHOWN_ERRORS)]


def token_gaps(exchange: Exchange) -> list[float]:
    """The time before each token after the first arrival. Tokens that arrive together share their wait."""
    times, arrivals = np.unique([time for time, _ in exchange.chunks], return_inverse=True)
    waits, tokens = np.diff(times), np.bincount(arrivals, _tokens_per_chunk(exchange))[1:]
    gaps: list[float] = np.repeat(waits / tokens, np.rint(tokens).astype(int)).tolist()
    return gaps


def _tokens_per_chunk(exchange: Exchange) -> np.ndarray:
    """Streams give only the total. Each chunk has one token, and the rest go to the chunks with text to spare."""
    lengths = np.array([len(text) for _, text in exchange.chunks], dtype=float)
    surplus = exchange.output_tokens - len(lengths)
    if surplus <= 0:
        return np.ones_like(lengths)
    spare = np.maximum(lengths - lengths.sum() / exchange.output_tokens, 0)
    counts: np.ndarray = 1 + surplus * spare / spare.sum()
    return counts
