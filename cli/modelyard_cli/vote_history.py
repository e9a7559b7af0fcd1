"""Which of a file's votes are new. Rows have no ids and may repeat, so it is the file that is recognised."""

import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, takewhile

from modelyard import Conflict
from modelyard._domain.votes import Import, SourceFile, import_id
from modelyard_cli.vote_file import Counts, VoteFile

# Another file could well begin with the rows of a shorter one by chance.
_TELLING_ROWS = 10
_NEGLIGIBLE = 1e-4
_IF_DIFFERENT = "If these are other votes, give a new --request-id"


@dataclass(frozen=True)
class Series:
    """The imports of one file as it grew, without those that were withdrawn."""

    name: str
    imports: list[Import]

    @cached_property
    def counts(self) -> Counts:
        counts: Counts = Counter()
        for score in (score for each in self.imports for score in each.scores):
            for winner, votes in (("a", score.a_wins), ("b", score.b_wins), ("tie", score.ties)):
                counts[score.a.id, score.b.id, winner] += votes
        return +counts

    @property
    def files(self) -> list[SourceFile]:
        return [each.file for each in self.imports if each.file]

    def was_at(self, path: str) -> bool:
        return any(path and path == file.path for file in self.files)

    def opened_like(self, votes: VoteFile) -> bool:
        return any(votes.opening and votes.opening == file.opening for file in self.files)

    def __str__(self) -> str:
        path = next((f" of {file.path}" for file in reversed(self.files) if file.path), "")
        more = f" and {len(self.imports) - 1} more" if len(self.imports) > 1 else ""
        return f"the import {self.imports[-1].id}{more}{path}"


@dataclass(frozen=True)
class Plan:
    request_id: str
    file: SourceFile
    new: Counts
    # What holds the rest of the file's votes.
    earlier: Series


class History:
    def __init__(self, imports: Sequence[Import]) -> None:
        self._files = [each for each in imports if each.file]
        # Sent without a description of a file. Where they came from one, their request ids were `CHECKSUM/PART`.
        self._bare = {each.id: each for each in imports if not each.file}
        self._by_series = defaultdict(list)
        for each in imports:
            self._by_series[each.file.series if each.file else each.id].append(each)

    def plan(self, votes: VoteFile, path: str, name: str | None) -> Plan:
        """`name` is the user's word for which file this is."""
        series = self._series(name) if name else self._recognised(votes, path)
        # Numbered, so that of two imports at once the second is refused, and can look again.
        number = len(self._files)
        if unfinished := next((each for each in series.imports if _is_unfinished(each)), None):
            if not (unfinished.file and unfinished.file.checksum == votes.checksum):
                remedy = f"withdraw it with `modelyard votes void --import {unfinished.id}`, and import the file again"
                raise Conflict(f"an import of it is under way or was interrupted. If it was interrupted, {remedy}")
            number = self._files.index(unfinished)
            series = Series(series.name, [each for each in series.imports if each is not unfinished])
        if not (series.counts <= votes.counts or _is_a_copy(votes, series)):
            raise _lacks_votes(series)
        new = votes.counts - series.counts
        file = SourceFile(
            series=series.name,
            path=path,
            rows=len(votes.rows),
            checksum=votes.checksum,
            opening=votes.opening,
            new_votes=new.total(),
        )
        return Plan(f"modelyard-file:{number}", file, new, series)

    def _series(self, name: str) -> Series:
        parts = takewhile(self._bare.__contains__, (import_id(f"{name}/{part}") for part in count()))
        imports = [*map(self._bare.__getitem__, parts), *self._by_series.get(name, ())]
        return Series(name, [each for each in imports if each.scores])

    def _beginnings(self, votes: VoteFile) -> dict[str, int]:
        """The series that once had just the rows that this file begins with, and how many rows those were."""
        known = {each.file.checksum: each.file.series for each in self._files if each.file and each.scores}
        found = {}
        for rows, checksum in enumerate(votes.checksums() if known or self._bare else (), 1):
            if self._bare and import_id(f"{checksum}/0") in self._bare:
                found[checksum] = rows
            if checksum in known:
                found[known[checksum]] = rows
        return found

    def _recognised(self, votes: VoteFile, path: str) -> Series:
        beginnings = self._beginnings(votes)
        every = [series for series in map(self._series, {**beginnings, **self._by_series}) if series.imports]
        same, similar = [], []
        for series in sorted(every, key=lambda series: series.counts.total(), reverse=True):
            first_rows = beginnings.get(series.name, 0)
            if _is_surely(votes, path, series, first_rows):
                same.append(series)
            elif _may_be(votes, path, series, first_rows):
                similar.append(series)
        if same:
            return same[0]
        if not similar:
            return Series(f"{votes.checksum[:12]}-{len(self._files)}", [])
        if not (series := similar[0]).counts <= votes.counts:
            raise _lacks_votes(series)
        raise Conflict(
            f"it holds all the votes of {series}, and may or may not be that file. "
            f"If it is, give --request-id {shlex.quote(series.name)}. {_IF_DIFFERENT}",
            code="ambiguous_import",
        )


def _is_surely(votes: VoteFile, path: str, series: Series, first_rows: int) -> bool:
    """`first_rows` is how many of the file's first rows were once the whole of the series, in the same order."""
    return (
        first_rows == len(votes.rows)
        or (first_rows >= _TELLING_ROWS and len(set(votes.rows[:first_rows])) > 1)
        or series.opened_like(votes)
        or (series.was_at(path) and series.counts <= votes.counts)
        or (series.counts == votes.counts and _chance_of_equal_totals(votes.counts) < _NEGLIGIBLE)
    )


def _may_be(votes: VoteFile, path: str, series: Series, first_rows: int) -> bool:
    earlier, present = series.counts.total(), votes.counts.total()
    if series.counts <= votes.counts:
        return first_rows > 0 or 2 * earlier >= present  # A far smaller import fits into any file by chance.
    return series.was_at(path) and 2 * (series.counts & votes.counts).total() >= min(earlier, present)


def _chance_of_equal_totals(counts: Counts) -> float:
    """Roughly, for another file of as many votes. Two Poisson counts near n are equal once in sqrt(4 pi n) times."""
    return math.prod((4 * math.pi * votes) ** -0.5 for votes in sorted(counts.values())[:-1])


def _is_unfinished(each: Import) -> bool:
    return each.file is not None and each.votes < each.file.new_votes


def _is_a_copy(votes: VoteFile, series: Series) -> bool:
    """Of the file as it was at an earlier time."""
    checksums = {series.name, *(file.checksum for file in series.files)}
    return (votes.checksum in checksums or series.opened_like(votes)) and votes.counts <= series.counts


def _lacks_votes(series: Series) -> Conflict:
    return Conflict(
        f"it lacks some of the votes of {series}. If rows were changed or removed, withdraw what was imported with "
        f"`modelyard votes void --import ID`, and import it again. {_IF_DIFFERENT}",
        code="request_id_conflict",
    )
