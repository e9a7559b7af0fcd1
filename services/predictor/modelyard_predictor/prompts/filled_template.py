"""A formatter's template with its values. A template may repeat a field, so the text can be far longer than both."""

import string
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple


class FilledTemplate(NamedTuple):
    template: str
    values: Mapping[str, str]

    def text(self) -> str:
        return self.template.format_map(self.values)

    def length(self) -> int:
        literal, uses = _measure(self.template)
        return literal + sum(count * len(self.values[field]) for field, count in uses.items())

    def pieces_from_the_end(self) -> Iterator[str]:
        for literal, field in reversed(_parse(self.template)):
            yield self.values[field] if field else ""
            yield literal


def end_of(parts: Sequence[FilledTemplate], characters: int) -> str:
    """That many from the end of their joined text, without writing out the rest."""
    kept = []
    for piece in (piece for part in reversed(parts) for piece in part.pieces_from_the_end() if piece):
        kept.append(piece[-characters:])
        if (characters := characters - len(piece)) <= 0:
            break
    return "".join(reversed(kept))


@cache
def _parse(template: str) -> list[tuple[str, str | None]]:
    return [(literal, field) for literal, field, _, _ in string.Formatter().parse(template)]


@cache
def _measure(template: str) -> tuple[int, Counter[str]]:
    pieces = _parse(template)
    return sum(len(literal) for literal, _ in pieces), Counter(field for _, field in pieces if field)
