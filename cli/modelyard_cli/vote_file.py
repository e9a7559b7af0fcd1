"""Votes collected elsewhere, from JSON Lines or CSV."""

import hashlib
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, islice, pairwise
from typing import Any, BinaryIO

from modelyard import InvalidInput, Record
from modelyard._domain.names import is_id
from modelyard._domain.tables import Row, read_rows
from modelyard._domain.votes import MOST_REPEATS, never_served

_SIDES = {"a": ("a", "model_a"), "b": ("b", "model_b")}
_TIE = re.compile(r"tie( ?\(.*\))?|draw|both[ _-]?(bad|good)")
# LMArena's other form: a column for each result, of which one is set.
_ONE_HOT = {"winner_model_a": "a", "winner_model_b": "b", "winner_tie": "tie", "winner_both_bad": "tie"}
_IS_SET = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}
_WHOLE_NUMBER = re.compile(r"([0-9]{1,7})(\.0)?")
_MOST_REASONS = 20
_MOST_ROWS = 2_000_000
_OPENING_ROWS = 30


# For each two ids in order, and the winner: a, b or tie.
Counts = Counter[tuple[str, str, str]]


@dataclass
class VoteFile:
    counts: Counts = field(default_factory=Counter)
    first_lines: dict[tuple[str, str], int] = field(default_factory=dict)
    # In a form that stays the same whenever a spreadsheet saves the file.
    rows: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, file: BinaryIO) -> "VoteFile":
        votes = cls()
        required = [*_SIDES.values(), ("winner", "winner_model_a")]
        _refuse(votes._add_all(read_rows(file, required, _MOST_ROWS, optional=["count", *_ONE_HOT])))
        if not votes.counts:
            raise InvalidInput("there are no votes in it", code="invalid_votes")
        return votes

    def _add_all(self, rows: Iterable[Row]) -> Iterator[str]:
        """Yields a problem for each row that it cannot add."""
        for line, row in rows:
            try:
                self._add(line, row)
            except InvalidInput as error:
                yield f"line {line}: {error.message}"

    def _add(self, line: int, row: dict[str, Any]) -> None:
        a, b = _model(row, "a"), _model(row, "b")
        if a == b:
            raise InvalidInput(f"{a} is on both sides")
        winner, pair = _result(row, a, b), (min(a, b), max(a, b))
        count = _count(row.get("count", 1))
        self.counts[*pair, {pair[0]: "a", pair[1]: "b"}.get(winner, "tie")] += count
        self.rows.append(sys.intern(f"{a} {b} {winner} {count}\n"))
        self.first_lines.setdefault(pair, line)

    @cached_property
    def checksum(self) -> str:
        return _checksum(self.rows)

    def checksums(self) -> Iterator[str]:
        """What the checksum was after the first row, after the second, and so on."""
        running = hashlib.sha256()
        for row in self.rows:
            running.update(row.encode())
            yield running.hexdigest()

    @cached_property
    def opening(self) -> str:
        """A checksum of the first rows, if they vary so much that no other file would begin with them by chance."""
        first = self.rows[:_OPENING_ROWS]
        changes = sum(row != following for row, following in pairwise(first))
        return _checksum(first) if len(first) == _OPENING_ROWS and changes >= _OPENING_ROWS // 3 else ""

    def check_models(self, record_of: Callable[[str], Record | None]) -> None:
        """The gateway checks each request, but a long file takes several, and must not go in by halves."""
        projects: dict[str, str | None] = {}
        problems = []
        for (a, b), line in self.first_lines.items():
            for model in (a, b):
                if model in projects:
                    continue
                record = record_of(model)
                projects[model] = record.submission.project if record else None
                if not (record and record.has_served):
                    cause = never_served(record) if record else f"there is no submission {model}"
                    problems.append(f"line {line}: {cause}")
            if projects[a] and projects[b] and projects[a] != projects[b]:
                problems.append(f"line {line}: {a} and {b} are in different projects")
        _refuse(problems)


def request_bodies(counts: Counts, size: int = 20_000) -> Iterator[list[dict[str, Any]]]:
    """For `POST /votes`. A pair is never split, or its wins could be judged before its losses arrive."""
    body: list[dict[str, Any]] = []
    for _, entries in groupby(sorted(counts.items()), key=lambda entry: entry[0][:2]):
        if len(body) >= size:
            yield body
            body = []
        for (a, b, winner), count in entries:
            parts = (min(left, MOST_REPEATS) for left in range(count, 0, -MOST_REPEATS))
            body += [{"a": a, "b": b, "winner": winner, "count": part} for part in parts]
    if body:
        yield body


def _checksum(rows: list[str]) -> str:
    return hashlib.sha256("".join(rows).encode()).hexdigest()


def _word(cell: object) -> str:
    return "" if cell is None else " ".join(str(cell).lower().split())


def _shown(word: str) -> str:
    return repr(word[:40]) if word else "empty"


def _model(row: dict[str, Any], side: str) -> str:
    model = _word(next(row[name] for name in _SIDES[side] if name in row))
    if not is_id(model):
        raise InvalidInput(f"{side} is {_shown(model)}, and must be a submission's id, such as my-model_v1")
    return model


def _result(row: dict[str, Any], a: str, b: str) -> str:
    """The winner's id, or `tie`."""
    flags = {name: _word(row[name]) for name in _ONE_HOT if name in row}
    if wrong := next((name for name, word in flags.items() if word not in _IS_SET), None):
        raise InvalidInput(f"{wrong} is {_shown(flags[wrong])}, and must be 1 or 0")
    words = [_ONE_HOT[name] for name, word in flags.items() if _IS_SET[word]]
    if (named := _word(row.get("winner"))) or not flags:
        words.append(named)
    results = {_winner(word, a, b) for word in words}
    if len(results) != 1:
        columns = ", ".join([*flags, "winner"] if named else flags)
        raise InvalidInput(f"{columns} must give one result, and give {len(results)}")
    return results.pop()


def _winner(word: str, a: str, b: str) -> str:
    if _TIE.fullmatch(word):
        return "tie"
    winner = {"a": a, "b": b}.get(re.sub(r"^model[ _](?=[ab]$)", "", word), word)
    if winner not in (a, b):
        raise InvalidInput(f"winner is {_shown(word)}, and must be a, b, tie or one of the two ids")
    return winner


def _count(cell: object) -> int:
    """`1.000` and `1,000` are refused: either is one in some countries, and a thousand in others."""
    number = _WHOLE_NUMBER.fullmatch(word := _word(cell))
    if number is None or int(number[1]) == 0:
        raise InvalidInput(f"count is {_shown(word)}, and must be a whole number from 1 to 9999999, in plain digits")
    return int(number[1])


def _refuse(problems: Iterable[str]) -> None:
    if first := list(islice(problems, _MOST_REASONS + 1)):
        more = ["and more"] if len(first) > _MOST_REASONS else []
        raise InvalidInput([*first[:_MOST_REASONS], *more], code="invalid_votes")
