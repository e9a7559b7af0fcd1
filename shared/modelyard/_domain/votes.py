"""What the gateway and the arena share: votes as they are stored, and the questions that the arena answers."""

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, NonNegativeInt, model_validator

from modelyard._domain.headlines import leaderboard_figures
from modelyard._domain.names import NAME_PATTERN
from modelyard._domain.record import FORMAT_VERSION, Status, utc_now
from modelyard._domain.tables import write_csv

# Plain NATS requests, answered from memory by any one replica.
PAIRING_SUBJECT = "modelyard-arena.pairing"
RANKING_SUBJECT = "modelyard-arena.ranking"

MOST_REPEATS = 1_000_000

Winner = Literal["a", "b", "tie"]
_Count = Annotated[int, Field(ge=0, le=10**12)]


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def import_id(request_id: str) -> str:
    """It does not depend on the caller, as two admins may send the same import."""
    return digest(request_id)


def vote_subject(kind: Literal["battle", "import", "feedback", "void"], key: str) -> str:
    """Each subject is written once, which is what makes resending harmless."""
    return f"modelyard-vote.{kind}.{key}"


def report_key(submission_id: str) -> str:
    return f"dry-run.{submission_id}"


class Player(BaseModel, frozen=True):
    """One stint of a model. Ratings span its generations, while the case for retiring it starts afresh with each."""

    id: str
    generation: int


class Score(BaseModel):
    a: Player
    b: Player
    a_wins: _Count = 0
    b_wins: _Count = 0
    ties: _Count = 0

    @model_validator(mode="after")
    def _is_a_result(self) -> Self:
        if self.a.id == self.b.id or not (self.a_wins or self.b_wins or self.ties):
            raise ValueError("a score is at least one battle between two models")
        return self

    @property
    def votes(self) -> int:
        return self.a_wins + self.b_wins + self.ties


class ImportedVote(BaseModel):
    """A vote that was collected elsewhere."""

    a: str = Field(description="A submission's id")
    b: str = Field(description="Another id of the same project")
    winner: Winner
    count: int = Field(default=1, ge=1, le=MOST_REPEATS, strict=True, description="How many such votes there were")


class SourceFile(BaseModel):
    """The file behind an import, by which `modelyard votes import` knows it again when it has grown."""

    series: str = Field(max_length=200, description="What the imports of one file have in common")
    path: str = Field(max_length=4096, description="Empty for standard input")
    rows: NonNegativeInt
    checksum: str = Field(max_length=64, description="Of all its votes in their order")
    opening: str = Field(max_length=64, description="Of its first votes, if no other file would begin so")
    new_votes: NonNegativeInt = Field(description="How many this import adds, over all its parts")


class Import(BaseModel):
    id: str
    time: datetime
    actor: str
    votes: int = Field(0, description="How many it added")
    withdrawn: int = Field(0, description="How many of those no longer count")
    file: SourceFile | None = None
    scores: list[Score] = Field([], description="Those that count, if they were asked for")


class Thumb(BaseModel):
    id: str
    up: bool


class Ballot(BaseModel):
    """One message of the votes stream: a battle's vote, a part of an import, feedback, or the withdrawal of one."""

    format_version: int = FORMAT_VERSION
    time: datetime = Field(default_factory=utc_now)
    actor: str
    project: str = Field(pattern=NAME_PATTERN)
    # Of what was sent, to tell a repeat from something else under the same name.
    digest: str = ""
    scores: list[Score] = []
    thumbs: list[Thumb] = []
    file: SourceFile | None = None
    # To be taken out of the counts again. Then `actor` is who had cast them.
    withdrawn: list[Score] = []
    withdrawn_by: str | None = None


class DryRunReport(BaseModel):
    """The retirement that a dry run held back."""

    format_version: int = FORMAT_VERSION
    time: datetime = Field(default_factory=utc_now)
    generation: int
    reason: str


class PairingQuestion(BaseModel):
    project: str
    players: list[Player] = Field(min_length=2)


class Pairing(BaseModel):
    ids: tuple[str, str]


class RankingQuestion(BaseModel):
    project: str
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


class Ranking(BaseModel):
    standings: list[Standing]
    total: int
    votes: int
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
    # The mean latency at each batch size of the profile.
    latencies: dict[int, float] = {}


def leaderboard_csv(rows: Sequence[LeaderboardRow]) -> str:
    columns = [column for column in LeaderboardRow.model_fields | leaderboard_figures({}) if column != "latencies"]
    sizes = sorted({size for row in rows for size in row.latencies})

    def cells(row: LeaderboardRow) -> list[object]:
        fields = dict(row) | {"aliases": " ".join(row.aliases)}
        return [*(fields.get(column) for column in columns), *map(row.latencies.get, sizes)]

    return write_csv([*columns, *(f"latency_at_{size}" for size in sizes)], map(cells, rows))
