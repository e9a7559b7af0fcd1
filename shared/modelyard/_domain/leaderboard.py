"""The questions that the arena answers, and the leaderboard that is made of its answers."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from pydantic import BaseModel, Field, NonNegativeInt

from modelyard._domain.headlines import leaderboard_figures
from modelyard._domain.record import FORMAT_VERSION, Status, utc_now
from modelyard._domain.tables import write_csv
from modelyard._domain.votes import Player, Source

# Plain NATS requests, answered from memory by any one replica.
PAIRING_SUBJECT = "modelyard-arena.pairing"
RANKING_SUBJECT = "modelyard-arena.ranking"


def report_key(submission_id: str) -> str:
    return f"dry-run.{submission_id}"


class DryRunReport(BaseModel):
    """The retirement that a dry run held back."""

    format_version: int = FORMAT_VERSION
    time: datetime = Field(default_factory=utc_now)
    generation: int
    reason: str


class PairingQuestion(BaseModel):
    project: str
    source: Source = "people"
    players: list[Player] = Field(min_length=2)
    # Pairs that are not to be drawn. At least one other must remain.
    without: list[tuple[str, str]] = []


class Pairing(BaseModel):
    ids: tuple[str, str]


class RankingQuestion(BaseModel):
    project: str
    source: Source = "people"
    # These are listed even if they have no votes.
    deployed: list[str] = []
    only: list[str] = []
    skip: NonNegativeInt = 0
    limit: NonNegativeInt


class Standing(BaseModel):
    """What the votes say about one model."""

    rank: int
    id: str
    # None until its first battle.
    rating: float | None = None
    rating_low: float | None = None
    rating_high: float | None = None
    # Ratings compare only within a group of models that votes link. 1 has the most battles; None has none.
    group: int | None = None
    battles: int = 0
    wins: int = 0
    ties: int = 0
    win_ratio: float | None = None
    thumbs_up: int = 0
    thumbs_down: int = 0
    thumbs_up_ratio: float | None = None


class Agreement(BaseModel):
    """How often a judge favours the same model of a pair as people do."""

    pairs: int = Field(description="Those in which both favour one model")
    agreed: int

    def __str__(self) -> str:
        return (
            f"The judge and people favour the same model in {self.agreed} of the {self.pairs} pairs that both decided."
        )


class Ranking(BaseModel):
    standings: list[Standing]
    total: int
    votes: int
    judges: dict[str, int]
    agreement: Agreement | None
    projects: list[str]


class LeaderboardRow(Standing, extra="allow"):
    """A standing, with what the model's record says. Verdicts' columns that are not named here come last."""

    status: Status
    reason: str
    pinned: bool = False
    aliases: list[str] = []
    would_retire: str | None = None
    family_friendly_score: float | None = None
    family_friendly_standard_error: float | None = None
    architecture: str | None = None
    parameters: int | None = None
    scheme: str | None = None
    bytes: int | None = None
    bits_per_weight: float | None = None
    mean_kl: float | None = None
    top1_agreement: float | None = None
    throughput_at_target: float | None = None
    peak_throughput: float | None = None
    # The status, or else `retired`, `redeploying`, `stopping`, `degraded` or `down`.
    condition: str = ""
    # The evidence, for a model that the arena retired. It outlasts teardown.
    retirement: str | None = None
    # Whose votes the standing rests on.
    source: Source = "people"
    owner: str = ""
    # The mean latency at each batch size of the profile.
    latencies: dict[int, float] = {}


def source_notes(source: Source, judges: Mapping[str, int], agreement: Agreement | None) -> list[str]:
    """What a reader of a leaderboard should know of a judge's votes."""
    named = ", ".join(f"{judge} ({votes:,})" for judge, votes in judges.items())
    if source == "judge":
        notes = [
            f"These votes are a model's, not people's: {named}." if judges else "No model has judged battles here."
        ]
    else:
        notes = [f"A judge model's votes are ranked apart: {named}."] * bool(judges)
    return notes + [str(agreement)] * bool(agreement)


def leaderboard_csv(rows: Sequence[LeaderboardRow]) -> str:
    columns = [column for column in LeaderboardRow.model_fields | leaderboard_figures({}) if column != "latencies"]
    sizes = sorted({size for row in rows for size in row.latencies})

    def cells(row: LeaderboardRow) -> list[object]:
        fields = dict(row) | {"aliases": " ".join(row.aliases)}
        return [*(fields.get(column) for column in columns), *map(row.latencies.get, sizes)]

    return write_csv([*columns, *(f"latency_at_{size}" for size in sizes)], map(cells, rows))
