"""A project's votes, counted. A tally never changes, so one thread can read it while another works on the next."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array

from modelyard._domain.votes import Ballot, Player, Score
from modelyard_arena.ratings import Counts


def _no_votes() -> csr_array:
    return csr_array((0, 0), dtype=np.int64)


@dataclass(frozen=True)
class Tally:
    # The id and generation of each row and column.
    players: list[tuple[str, int]] = field(default_factory=list)
    # How often the row beat the column.
    wins: csr_array = field(default_factory=_no_votes)
    # Each tie stands once, on either side of the diagonal.
    ties: csr_array = field(default_factory=_no_votes)
    thumbs_up: Counter[str] = field(default_factory=Counter)
    thumbs_down: Counter[str] = field(default_factory=Counter)
    # Those of `wins` whose voter owns the winner and not the loser.
    self_awarded: csr_array = field(default_factory=_no_votes)
    # How many votes each judge model has cast.
    judges: Counter[str] = field(default_factory=Counter)

    def plus(self, ballots: Sequence[Ballot], owners: Mapping[str, str]) -> "Tally":
        rows = dict(self._rows)

        def row(player: Player) -> int:
            return rows.setdefault((player.id, player.generation), len(rows))

        def side_of(ballot: Ballot, score: Score) -> int:
            """1 if the voter owns only a, and -1 if only b. A judge owns neither, whoever ran it."""
            side = (owners.get(score.a.id) == ballot.actor) - (owners.get(score.b.id) == ballot.actor)
            return side if ballot.source == "people" else 0

        scores = [
            (row(s.a), row(s.b), sign * s.a_wins, sign * s.b_wins, sign * s.ties, side_of(ballot, s))
            for ballot in ballots
            for sign, listed in ((1, ballot.scores), (-1, ballot.withdrawn))
            for s in listed
        ]
        a, b, a_wins, b_wins, ties, side = np.array(scores, np.int64).reshape(-1, 6).T
        winners, losers = np.r_[a, b], np.r_[b, a]
        thumbs = [thumb for ballot in ballots for thumb in ballot.thumbs]
        return Tally(
            list(rows),
            _grown(self.wins, len(rows), np.r_[a_wins, b_wins], winners, losers),
            _grown(self.ties, len(rows), ties, a, b),
            self.thumbs_up + Counter(thumb.id for thumb in thumbs if thumb.up),
            self.thumbs_down + Counter(thumb.id for thumb in thumbs if not thumb.up),
            _grown(self.self_awarded, len(rows), np.r_[a_wins * (side > 0), b_wins * (side < 0)], winners, losers),
            self.judges + Counter(ballot.judged.judge for ballot in ballots if ballot.judged),
        )

    @cached_property
    def models(self) -> dict[str, int]:
        """Each id's place in `by_model`. They are sorted, so that even rounding does not depend on the votes' order."""
        battles = self.wins + self.ties
        # One whose votes were all withdrawn still has a row.
        rated = {self.players[row][0] for row in np.flatnonzero(battles.sum(axis=0) + battles.sum(axis=1))}
        return {model: place for place, model in enumerate(sorted(rated))}

    def by_model(self) -> tuple[Counts, Counts]:
        """Wins, and symmetric ties, over all generations."""
        merge = self._merging(self.models)
        ties = (merge.T @ self.ties @ merge).toarray()
        return (merge.T @ self.wins @ merge).toarray(), ties + ties.T

    def head_to_head(self, players: Sequence[Player]) -> tuple[Counts, Counts]:
        """What each player won and lost in its own generation, against any generation of each other one.

        A win that the winner's owner awarded is not held against the loser. It still counts for the winner: to drop
        only that half of an honest owner's votes would build a case against their own model.
        """
        places = {player.id: place for place, player in enumerate(players)}
        exact = self._merging(places, only={(player.id, player.generation) for player in players})
        merge = self._merging(places)
        return (exact.T @ self.wins @ merge).toarray(), (
            merge.T @ ((self.wins - self.self_awarded) @ exact)
        ).toarray().T

    @cached_property
    def _rows(self) -> dict[tuple[str, int], int]:
        return {player: row for row, player in enumerate(self.players)}

    def _merging(self, places: dict[str, int], only: set[tuple[str, int]] | None = None) -> csr_array:
        """A matrix with a 1 from each player to its model's place."""
        pairs = [
            (row, places[player[0]])
            for row, player in enumerate(self.players)
            if player[0] in places and (only is None or player in only)
        ]
        rows, columns = np.array(pairs, np.int64).reshape(-1, 2).T
        return csr_array((np.ones(len(rows), np.int64), (rows, columns)), shape=(len(self.players), len(places)))


def _grown(counts: csr_array, size: int, more: Counts, rows: Counts, columns: Counts) -> csr_array:
    counts = counts.copy()
    counts.resize((size, size))
    return counts + coo_array((more, (rows, columns)), shape=(size, size))
