"""Every public event, as its body is on the bus. Each is the type to give a faststream handler's parameter.

What the subject says, such as a verdict's name or an action, is not in the body.
"""

from datetime import datetime

from pydantic import BaseModel

from modelyard._bus.envelope import EVENT_TYPES
from modelyard._domain import events as _events
from modelyard._domain.record import FORMAT_VERSION, Failure
from modelyard._domain.verdicts import Verdict


class _Announcement(BaseModel):
    format_version: int = FORMAT_VERSION
    submission_id: str
    generation: int
    time: datetime


class _Request(BaseModel):
    """Any NATS client may send these, and may leave the common fields out: the subject has the id."""

    format_version: int = FORMAT_VERSION
    submission_id: str | None = None
    generation: int | None = None
    time: datetime | None = None


class SubmissionAccepted(_Announcement, _events.SubmissionAccepted):
    """The submission is valid and has an id. Its calibration text is left out."""


class SubmissionRejected(_Announcement, _events.SubmissionRejected):
    """The submission was refused. Its id is generated, and has no record."""


class StatusChanged(_Announcement, _events.StatusChanged):
    """The status changed. Each change is announced once."""


class StageStarted(_Announcement):
    """A worker began or resumed a stage."""

    stage: str
    attempt: int


class StageWaiting(_Announcement):
    """A stage is waiting, such as for capacity. `position` is its place in the queue."""

    stage: str
    reason: str
    position: int | None = None
    stalled: bool = False


class StageFailed(_Announcement):
    """A worker gave up."""

    failure: Failure


class ModelReady(_Announcement, _events.ModelReady):
    """The artifact is complete in the store."""


class ServiceReady(_Announcement, _events.ServiceReady):
    """The model answers. With an evaluator's key, call it by its id at `base_url`. `verdicts` are asked of your gates.

    `url` is the model server's own address, which takes only the platform's key.
    """


class EvaluationStarted(_Announcement, _events.EvaluationStarted):
    """The model has passed its stress check, and waits for these verdicts from your gates."""


class VerdictReached(_Request, Verdict):
    """A check ended. The subject has its name, and its figures are further fields."""


class HealthChanged(_Announcement, _events.HealthChanged):
    """A model server broke or was healed."""


class ActionRequested(_Request):
    """Asks for the operation in the subject. `force` stops even a model that an alias needs."""

    reason: str | None = None
    force: bool = False


class ActionAccepted(_Announcement):
    """The manager took the request for the operation in the subject."""

    reason: str | None = None


class ActionRejected(_Announcement):
    """The manager refused an operation, an alias move or your verdict, and changed nothing."""

    generation: int | None = None  # type: ignore[assignment]
    code: str
    reason: str


class ServiceRemoved(_Announcement, _events.ServiceRemoved):
    """The model server is gone."""


class ModelRemoved(_Announcement, _events.ModelRemoved):
    """The artifact and the reward model are gone."""


class AliasRequested(_Request, _events.AliasRequested):
    """Points the alias at the submission in the subject; with `expected`, only if it points there now."""


class AliasMoved(_Announcement, _events.AliasMoved):
    """The alias now points at the submission in the subject."""


class AliasRemoved(_Announcement, _events.AliasRemoved):
    """The alias, which pointed at the submission in the subject, is gone."""


class RolloutStarted(_Announcement, _events.RolloutStarted):
    """The submission in the subject is now the alias's canary."""


class RolloutAdvanced(_Announcement, _events.RolloutAdvanced):
    """The canary has a new share. After a step that passed, the `figures` are that step's."""


class RolloutPromoted(_Announcement, _events.RolloutPromoted):
    """The canary has become the alias's target."""


class RolloutAborted(_Announcement, _events.RolloutAborted):
    """The canary gets no more requests. `reason` says why."""


__all__ = [
    "ActionAccepted",
    "ActionRejected",
    "ActionRequested",
    "AliasMoved",
    "AliasRemoved",
    "AliasRequested",
    "EvaluationStarted",
    "HealthChanged",
    "ModelReady",
    "ModelRemoved",
    "RolloutAborted",
    "RolloutAdvanced",
    "RolloutPromoted",
    "RolloutStarted",
    "ServiceReady",
    "ServiceRemoved",
    "StageFailed",
    "StageStarted",
    "StageWaiting",
    "StatusChanged",
    "SubmissionAccepted",
    "SubmissionRejected",
    "VerdictReached",
]

# Each public `<noun>.<verb>`, with `verdict.*` for all verdicts, and the type of its body.
PUBLIC_EVENTS: dict[str, type[BaseModel]] = {
    name: globals()[kind.__name__] for name, kind in EVENT_TYPES.items() if kind.__name__ in __all__
}


def public_type(name: str) -> type[BaseModel] | None:
    """The type for an event such as `verdict.safety`. None if that is not public."""
    return PUBLIC_EVENTS.get("verdict.*" if name.startswith("verdict.") else name)
