"""Every subject, with the shape of what travels on it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field, create_model

from modelyard._bus import topology
from modelyard._bus.envelope import EVENT_TYPES, SUBMIT_SUBJECT, Answer
from modelyard._domain import votes as arena
from modelyard._domain.events import Event, VerdictReached
from modelyard._domain.record import Alias, Record, Verdict
from modelyard._domain.submission import Submission

ID = "{submission_id}"


@dataclass(frozen=True)
class Channel:
    # A subject, with `{name}` for each part that varies. A `{key}` may span several.
    address: str
    description: str
    payload: type[BaseModel] | None = None
    reply: type[BaseModel] | None = None


class Envelope(BaseModel):
    format_version: int = 1
    submission_id: str | None = Field(None, description="Always sent. On input, the subject decides.")
    generation: int | None = Field(None, description="On input, none means the current one.")
    time: datetime | None = Field(None, description="Always sent, and ignored on input.")
    work_token: int | None = Field(None, description="Ties a worker's result to the work that it answers.")


class LogLine(BaseModel, extra="allow"):
    time: datetime
    level: str
    service: str
    event: str
    submission_id: str


class Progress(BaseModel):
    submission_id: str
    stage: str
    label: str
    done: float
    total: float
    unit: str


def _body(kind: type[Event]) -> type[BaseModel]:
    """An event as it is on the wire: with the envelope, and without what the subject already says."""
    source = Verdict if kind is VerdictReached else kind
    fields: dict[str, Any] = {
        name: (field.annotation, field)
        for name, field in source.model_fields.items()
        if f"{{{name}}}" not in kind.pattern
    }
    return create_model(kind.__name__, __base__=Envelope, **fields)


def _internal(address: str, what: str) -> Channel:
    return Channel(address, f"{what} Internal: its format may change.")


_BODIES = {kind: _body(kind) for kind in EVENT_TYPES.values()}
CHANNELS = [
    Channel(SUBMIT_SUBJECT, "Submits a model. It is answered by `submission.accepted` or `.rejected`.", Submission),
    *(
        Channel(f"modelyard.{type.replace('*', '{name}')}.{ID}", kind.__doc__ or "", _BODIES[kind])
        for type, kind in EVENT_TYPES.items()
    ),
    Channel(topology.answer_subject("{token}"), "The answer to a request with `ce-answerto`. Not stored.", Answer),
    Channel(topology.log_subject(ID), "A line of a submission's log.", LogLine),
    Channel(topology.progress_subject(ID), "How far a stage has come. Not stored.", Progress),
    Channel("modelyard-vote.{kind}.{key}", "A battle's vote, a part of an import, or feedback.", arena.Ballot),
    Channel(arena.PAIRING_SUBJECT, "Asks which two models should meet.", arena.PairingQuestion, arena.Pairing),
    Channel(arena.RANKING_SUBJECT, "Asks for a project's standings.", arena.RankingQuestion, arena.Ranking),
    Channel(topology.RECORDS.subject(ID), "A submission's record, with further internal fields.", Record),
    Channel(topology.ALIASES.subject("{name}"), "Where an alias points.", Alias),
    _internal(f"modelyard-decision.{ID}", "The manager's last decision, from which the record is rebuilt."),
    _internal(f"modelyard-id.{ID}", "The claim on an id."),
    _internal("modelyard-claim.{kind}.{key}", "The claim on a request id, or on a place in a quota."),
    _internal(f"modelyard-timer.{ID}", "A deadline or the end of a grace period."),
    _internal(topology.SERVING.subject(ID), "Present while the submission has a model server."),
    _internal(topology.KEYS.subject("{key}"), "An API key's hash and role."),
    _internal(topology.LEASES.subject("{key}"), "Which worker holds a submission."),
    _internal(topology.CHECKPOINTS.subject("{key}"), "Work saved for a later attempt."),
    _internal(topology.BATTLES.subject("{key}"), "Who is who in an open battle."),
    _internal(topology.ARENA.subject("{key}"), "The arena's snapshot and dry-run reports."),
]


def overlaps(address: str, pattern: str) -> bool:
    """Whether some subject fits both a channel's address and a NATS pattern."""
    ours, theirs = address.replace("{key}", ">").split("."), pattern.split(".")
    for mine, other in zip(ours, theirs, strict=False):
        if ">" in (mine, other):
            return True
        if mine != other and other != "*" and not mine.startswith("{"):
            return False
    return len(ours) == len(theirs)
