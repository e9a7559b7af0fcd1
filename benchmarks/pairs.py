"""Measuring two things in one run, on a machine whose speed changes."""

from collections.abc import Callable
from statistics import median
from typing import TypeVar

T = TypeVar("T")
Figure = TypeVar("Figure")


def take_turns(rounds: int, measure: Callable[[T], Figure], ours: T, theirs: T) -> list[tuple[Figure, Figure]]:
    """Each goes first in every other round."""
    pairs = []
    for number in range(rounds):
        step = -1 if number % 2 else 1
        pairs.append(tuple([measure(each) for each in (ours, theirs)[::step]][::step]))
    return pairs


def report(what: str, peer: str, target: str, pairs: list[tuple[float, float]]) -> None:
    ours, theirs = map(median, zip(*pairs, strict=True))
    ratios = [mine / other for mine, other in pairs]
    spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f} in {len(pairs)})"
    print(f"{what}: {ours:.3g} against {theirs:.3g} for {peer}; ratio {spread}; target {target}", flush=True)
