"""An event on the wire: its subject, its CloudEvents headers and its JSON body."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from modelyard._domain import events
from modelyard._domain.errors import InvalidInput, reasons_of
from modelyard._domain.record import FORMAT_VERSION, utc_now
from modelyard._domain.text import parse_json

SUBMIT_SUBJECT = "modelyard.submission.requested"
# On what the manager emits: the version of the record that decided it.
DECISION_HEADER = "ce-decision"
_LONGEST_ACTOR = 200


@dataclass(frozen=True)
class Caller:
    """Who asks. The gateway names its callers; whoever publishes on the bus directly is an admin."""

    actor: str = "admin"
    role: str = "admin"
    # A token under which the caller listens for the manager's answer.
    answer_to: str | None = None
    # The request id of a submission that has none of its own.
    request_id: str | None = None

    @classmethod
    def of(cls, headers: Mapping[str, str]) -> "Caller":
        actor, role = headers.get("ce-actor") or "admin", headers.get("ce-role") or "admin"
        return cls(actor[:_LONGEST_ACTOR], role, headers.get("ce-answerto"), headers.get("ce-requestid"))

    def headers(self) -> dict[str, str]:
        optional = {"ce-answerto": self.answer_to, "ce-requestid": self.request_id}
        return {"ce-actor": self.actor, "ce-role": self.role} | {name: text for name, text in optional.items() if text}


class Answer(BaseModel):
    """The manager's reply to a caller who waits for one. It was refused if there is a `code`."""

    submission_id: str
    code: str | None = None
    reasons: list[str] = []


@dataclass(frozen=True)
class Message:
    submission_id: str
    event: events.Event
    # None, on input, means the current one. The same goes for `token`, which ties a result to the work it answers.
    generation: int | None = None
    token: int | None = None
    time: datetime = field(default_factory=utc_now)
    # The position in the stream, once stored.
    seq: int = 0

    @property
    def subject(self) -> str:
        return f"modelyard.{self.event.type}.{self.submission_id}"

    def body(self) -> bytes:
        fields = self.event.model_dump(mode="json", exclude=_subject_fields(type(self.event)))
        if isinstance(self.event, events.VerdictReached):
            fields = fields["verdict"]
        fields |= {
            "format_version": FORMAT_VERSION,
            "submission_id": self.submission_id,
            "generation": self.generation,
            "time": self.time.isoformat(),
        }
        return to_json(fields | ({} if self.token is None else {"work_token": self.token}), inf_nan_mode="null")

    def headers(self, source: str, message_id: str) -> dict[str, str]:
        return {
            "Nats-Msg-Id": message_id,
            "content-type": "application/json",
            "ce-specversion": "1.0",
            "ce-id": message_id,
            "ce-source": f"/modelyard/{source}",
            "ce-type": f"modelyard.{self.event.type}",
            "ce-subject": self.submission_id,
            "ce-time": self.time.isoformat(),
        }


class _Common(BaseModel):
    generation: int | None = None
    work_token: int | None = None


ENVELOPE_FIELDS = frozenset({"format_version", "submission_id", "generation", "time", "work_token"})


def _subject_fields(kind: type[events.Event]) -> set[str]:
    noun, verb = kind.pattern.split(".")
    return {part.strip("{}") for part in (noun, verb) if part.startswith("{")}


def _literals(annotation: Any) -> list[str]:
    return [value for arg in get_args(annotation) for value in ([arg] if isinstance(arg, str) else _literals(arg))]


def _catalogue() -> dict[str, type[events.Event]]:
    catalogue = {}
    for kind in events.Event.__subclasses__():
        if "action" in kind.model_fields:
            for action in _literals(kind.model_fields["action"].annotation):
                catalogue[kind.pattern.format(action=action)] = kind
        else:
            catalogue[kind.pattern.format(name="*")] = kind
    return catalogue


# Every `<noun>.<verb>`, with `verdict.*` for all verdicts.
EVENT_TYPES = _catalogue()


def decode(subject: str, body: bytes, seq: int, stored_at: datetime) -> Message | None:
    """None for a type that this release does not know. The time is the server's, which no publisher can set."""
    _, noun, verb, submission_id = subject.split(".")
    kind = EVENT_TYPES.get("verdict.*" if noun == "verdict" else f"{noun}.{verb}")
    if kind is None:
        return None
    data = parse_json(body) if body.strip() else {}
    if not isinstance(data, dict):
        raise InvalidInput("an event's body is a JSON object", code="invalid_event")
    fields = {name: value for name, value in data.items() if name not in ENVELOPE_FIELDS}
    if noun == "verdict":
        fields = {"name": verb, "verdict": fields if "outcome" in fields else fields.get("verdict", fields)}
    try:
        common = _Common.model_validate(data)
        event = kind.model_validate(fields | {"action": noun})
    except ValidationError as error:
        raise InvalidInput(reasons_of(error), code="invalid_event") from None
    return Message(submission_id, event, common.generation, common.work_token, stored_at, seq)
