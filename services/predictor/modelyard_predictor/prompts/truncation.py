"""How much of a history to drop.

An engine reuses its work only for a prompt that begins as an earlier one did. So history goes in blocks: the first
message that is kept stays the same for several turns, and depends on nothing but the request.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate

from modelyard_predictor.prompts.prompt import Prompt


def largest(amounts: range, attempt: Callable[[int], Prompt | None]) -> tuple[int, Prompt | None]:
    """The largest of the amounts whose prompt fits, with that prompt, by bisection."""
    if prompt := attempt(amounts[-1]):
        return amounts[-1], prompt
    fits, too_much = amounts[0] - 1, amounts[-1]
    while too_much - fits > 1:
        middle = (fits + too_much) // 2
        if found := attempt(middle):
            fits, prompt = middle, found
        else:
            too_much = middle
    return fits, prompt


def block_start(lengths: Sequence[int], openings: Sequence[int], earliest: int) -> int:
    """Where to begin, given each message's length, those that open a user's turn, and the earliest that would fit.

    Of the turns that leave at least half of what fits, it takes the one whose number is divisible by the highest power
    of two. As the history grows, that one stays the choice until it no longer fits.
    """
    left = list(accumulate(length + 1 for length in reversed(lengths[earliest:])))[::-1]
    numbered = enumerate(openings, 1)
    choices = [(n & -n, start) for n, start in numbered if start >= earliest and 2 * left[start - earliest] >= left[0]]
    return max(choices)[1] if choices else earliest
