"""Votes as they are stored."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, NonNegativeInt, model_validator
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12.

from modelyard._domain.names import NAME_PATTERN
from modelyard._domain.record import FORMAT_VERSION, Record, utc_now

MOST_REPEATS = 1_000_000

Winner = Literal["a", "b", "tie"]
# Who voted. A judge is a model, and its votes are ranked apart.
Source = Literal["people", "judge"]
ExportFormat = Literal["dpo", "kto"]
_Count = Annotated[int, Field(ge=0, le=10**12)]


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def import_id(request_id: str) -> str:
    """It does not depend on the caller, as two admins may send the same import."""
    return digest(request_id)


def vote_subject(kind: Literal["battle", "import", "judged", "feedback", "void"], key: str) -> str:
    """A subject is one vote, which makes resending harmless. Its last ballot says whether and how that still counts.

    Only an import's withdrawal has a subject of its own, under `void`.
    """
    return f"modelyard-vote.{kind}.{key}"


def judged_subject(pair: Iterable[str], prompt: str) -> str:
    """`prompt` is a `prompt_key`, and any part may be `*`. So a prompt counts once for a pair, whatever the judge."""
    return vote_subject("judged", ".".join([*sorted(pair), prompt]))


def prompt_key(messages: Sequence[Mapping[str, Any]]) -> str:
    return digest(*((message["role"], *message["content"].split()) for message in messages))


def never_served(record: Record) -> str:
    return f"{record.id} has never been deployed, so it takes no votes"


class Player(BaseModel, frozen=True):
    """One stint of a model. Ratings span its generations, while the case for retiring it starts afresh with each."""

    id: str
    generation: int

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(id=record.id, generation=record.generation)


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

    @classmethod
    def of_battle(cls, a: Player, b: Player, winner: Winner) -> Self:
        return cls(a=a, b=b, a_wins=winner == "a", b_wins=winner == "b", ties=winner == "tie")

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


class ChatMessage(TypedDict):
    role: str
    content: str


class JudgedBattle(BaseModel):
    """What a judge model saw, and why it voted as it did."""

    judge: str = Field(min_length=1, max_length=300, description="The model that voted")
    prompt: list[ChatMessage] = Field(min_length=1, fail_fast=True)
    a_reply: str
    b_reply: str
    reason: str = Field(max_length=4000)


class Ballot(BaseModel):
    """One message of the votes stream: a battle's vote, a part of an import, feedback, or the withdrawal of one."""

    format_version: int = FORMAT_VERSION
    time: datetime = Field(default_factory=utc_now)
    actor: str
    project: str = Field(pattern=NAME_PATTERN)
    source: Source = "people"
    judged: JudgedBattle | None = None
    # How many judged battles its two models had had on this prompt before. A withdrawal takes them off again.
    repeats: int = 0
    # Of what was sent, to tell a repeat from something else under the same name.
    digest: str = ""
    scores: list[Score] = []
    thumbs: list[Thumb] = []
    file: SourceFile | None = None
    # The keyed hash of the app's `user`.
    voter: str | None = None
    # In place of `scores`: an entrant's vote, or one beyond its voter's share.
    uncounted: list[Score] = []
    # The models on which its voter has had their say. It rates them, but is no evidence for or against retiring them.
    no_evidence_on: list[str] = []
    # Where the conversation is kept, and which of its replies has the thumb.
    conversation: str | None = None
    choice: int = 0
    # To be taken out of the counts again. Then `actor` is who had cast them.
    withdrawn: list[Score] = []
    withdrawn_thumbs: list[Thumb] = []
    withdrawn_judge: str | None = None
    withdrawn_by: str | None = None

    @property
    def votes(self) -> int:
        return sum(score.votes for score in (*self.scores, *self.uncounted)) + len(self.thumbs)

    def withdrawal(self, by: str) -> "Ballot":
        return Ballot(
            **self.model_dump(include={"actor", "project", "source", "digest", "voter", "no_evidence_on"}),
            repeats=-self.repeats,
            withdrawn=self.scores,
            withdrawn_thumbs=self.thumbs,
            withdrawn_judge=self.judged and self.judged.judge,
            withdrawn_by=by,
        )


class ListedVote(BaseModel):
    """One battle's result, or those of one pair in an import."""

    time: datetime
    source: Source = Field(description="`judge` is a model")
    actor: str = Field(description="The key that sent it")
    voter: str | None = Field(description="A keyed hash of the app's `user`")
    a: str
    b: str
    a_wins: int
    b_wins: int
    ties: int
    counted: bool = Field(description="False for an entrant's vote, and one beyond its voter's share")
    withdrawn: bool = Field(description="This entry takes an earlier one out of the counts")
    judged: JudgedBattle | None
