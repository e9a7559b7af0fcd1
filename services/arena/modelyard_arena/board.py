"""One project's fitted ratings, ready to answer from."""

from collections.abc import Sequence

import numpy as np

from modelyard._domain.leaderboard import Agreement, RankingQuestion, Standing
from modelyard._domain.votes import Player
from modelyard_arena.ratings import Counts, design_effect, fit
from modelyard_arena.retirement import LineUp
from modelyard_arena.tally import Tally


class Board:
    def __init__(self, tally: Tally) -> None:
        """This is the refit: run it off the event loop."""
        wins, ties = tally.by_model()
        self.tally = tally
        self.votes = int(wins.sum() + ties.sum() // 2)
        self._votes_for_one = design_effect(tally.repeats, self.votes)
        self._ratings = fit(wins, ties, self._votes_for_one)
        self._leads = np.sign(wins - wins.T).astype(np.int8)
        self._wins, self._losses, self._ties = wins.sum(axis=1), wins.sum(axis=0), ties.sum(axis=1)

    def line_up(self, players: Sequence[Player]) -> LineUp:
        ids = [player.id for player in players]
        won, lost = (np.rint(each / self._votes_for_one).astype(np.int64) for each in self.tally.head_to_head(players))
        return LineUp(ids, self._ratings.of(self._rows(ids)), won, lost)

    def rank(self, question: RankingQuestion) -> tuple[list[Standing], int]:
        """The page asked for, and how many there are in all. Ranks count the whole project, whatever is asked for."""
        tally = self.tally
        ids = sorted({*tally.models, *tally.thumbs_up, *tally.thumbs_down, *question.deployed})
        rows = self._rows(ids)
        strength = np.append(self._ratings.strength, -np.inf)[rows]  # Row -1 is that of a model with no battles.
        ranked = [(rank, ids[i]) for rank, i in enumerate(np.argsort(-strength, kind="stable"), 1)]
        wanted = [entry for entry in ranked if not question.only or entry[1] in question.only]
        page = wanted[question.skip : question.skip + question.limit]
        ratings = self._ratings.of(self._rows([model for _, model in page]))
        figures = zip(page, ratings.elo.tolist(), ratings.margin.tolist(), strict=True)
        return [self._standing(rank, model, elo, margin) for (rank, model), elo, margin in figures], len(wanted)

    def agreement(self, other: "Board") -> Agreement | None:
        """None where no pair of models has a leader on both boards."""
        shared = sorted(self.tally.models.keys() & other.tally.models.keys())
        mine, theirs = (board._leads[np.ix_(*[board._rows(shared)] * 2)] for board in (self, other))
        agreed, pairs = np.count_nonzero(mine * theirs > 0) // 2, np.count_nonzero(mine * theirs) // 2
        return Agreement(pairs=pairs, agreed=agreed) if pairs else None

    def _rows(self, ids: Sequence[str]) -> Counts:
        return np.array([self.tally.models.get(model, -1) for model in ids], np.int64)

    def _standing(self, rank: int, model: str, elo: float, margin: float) -> Standing:
        up, down = self.tally.thumbs_up[model], self.tally.thumbs_down[model]
        standing = Standing(
            rank=rank,
            id=model,
            thumbs_up=up,
            thumbs_down=down,
            thumbs_up_ratio=up / (up + down) if up + down else None,
        )
        if (row := self.tally.models.get(model)) is not None:
            standing.rating = round(elo, 2)
            standing.rating_low, standing.rating_high = round(elo - margin, 2), round(elo + margin, 2)
            standing.group = int(self._ratings.group[row]) + 1
            standing.wins, standing.ties = int(self._wins[row]), int(self._ties[row])
            standing.battles = standing.wins + standing.ties + int(self._losses[row])
            standing.win_ratio = (standing.wins + standing.ties / 2) / standing.battles
        return standing
