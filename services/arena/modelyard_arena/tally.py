"""A project's votes, counted. A tally never changes, so one thread can read it while another works on the next."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array

from modelyard._domain.votes import Ballot, Player, Score, Thumb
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
    # Those of `wins` that are no evidence against the loser, and those that are none for the winner.
    not_against: csr_array = field(default_factory=_no_votes)
    not_for: csr_array = field(default_factory=_no_votes)
    # How many votes each judge model has cast.
    judges: Counter[str] = field(default_factory=Counter)
    # The sum of the ballots' `repeats`.
    repeats: int = 0

    def plus(self, ballots: Sequence[Ballot], owners: Mapping[str, str]) -> "Tally":
        rows = dict(self._rows)

        def row(player: Player) -> int:
            return rows.setdefault((player.id, player.generation), len(rows))

        def entries(ballot: Ballot, score: Score, sign: int) -> Iterator[tuple[int, ...]]:
            """For each side: it, the other, its wins, its ties, and whether those wins are `not_against`, `not_for`."""
            for winner, loser, wins, ties in (
                (score.a, score.b, score.a_wins, score.ties),
                (score.b, score.a, score.b_wins, 0),
            ):
                # A judge owns neither, whoever ran it.
                is_self_awarded = ballot.source == "people" and owners.get(winner.id) == ballot.actor != owners.get(
                    loser.id
                )
                not_against = is_self_awarded or loser.id in ballot.no_evidence_on
                yield row(winner), row(loser), sign * wins, sign * ties, not_against, winner.id in ballot.no_evidence_on

        counts = [
            entry
            for ballot in ballots
            for sign, scores in ((1, ballot.scores), (-1, ballot.withdrawn))
            for score in scores
            for entry in entries(ballot, score, sign)
        ]
        winners, losers, wins, ties, not_against, not_for = np.array(counts, np.int64).reshape(-1, 6).T
        given = [thumb for ballot in ballots for thumb in ballot.thumbs]
        taken = [thumb for ballot in ballots for thumb in ballot.withdrawn_thumbs]
        judges = Counter(ballot.judged.judge for ballot in ballots if ballot.judged)
        return Tally(
            list(rows),
            _grown(self.wins, len(rows), wins, winners, losers),
            _grown(self.ties, len(rows), ties, winners, losers),
            self.thumbs_up + _thumbs(given, up=True) - _thumbs(taken, up=True),
            self.thumbs_down + _thumbs(given, up=False) - _thumbs(taken, up=False),
            _grown(self.not_against, len(rows), wins * not_against, winners, losers),
            _grown(self.not_for, len(rows), wins * not_for, winners, losers),
            self.judges + judges - Counter(ballot.withdrawn_judge for ballot in ballots if ballot.withdrawn_judge),
            self.repeats + sum(ballot.repeats for ballot in ballots),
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
        won, lost = exact.T @ (self.wins - self.not_for) @ merge, merge.T @ ((self.wins - self.not_against) @ exact)
        return won.toarray(), lost.toarray().T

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


def _thumbs(thumbs: Sequence[Thumb], *, up: bool) -> Counter[str]:
    return Counter(thumb.id for thumb in thumbs if thumb.up == up)


def _grown(counts: csr_array, size: int, more: Counts, rows: Counts, columns: Counts) -> csr_array:
    counts = counts.copy()
    counts.resize((size, size))
    return counts + coo_array((more, (rows, columns)), shape=(size, size))
