"""What each event carries. `_bus/envelope.py` adds the subject, the headers and the fields common to all."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, Field, SerializeAsAny, ValidationInfo, field_validator, model_validator

from modelyard._domain.live_record import Cause
from modelyard._domain.names import NAME_PATTERN
from modelyard._domain.pipeline import Task
from modelyard._domain.record import Action, Artifact, Failure, Health, Status
from modelyard._domain.rollout import Judgement, Percent, Rollout, RolloutPlan
from modelyard._domain.serving import Served
from modelyard._domain.submission import Submission
from modelyard._domain.verdicts import Verdict, typed

_Text = Annotated[str, Field(max_length=2000)]


class Event(BaseModel):
    # `<noun>.<verb>`. A `{field}` in it stands for that field's value, which the body then leaves out.
    pattern: ClassVar[str]

    @property
    def type(self) -> str:
        return self.pattern.format_map(self.__dict__)


class SubmissionAccepted(Event):
    """The submission is valid and has an id. Its calibration text is left out."""

    pattern = "submission.accepted"
    request_id: str | None = None
    submission: Submission


class SubmissionRejected(Event):
    """The submission was refused. Its id is generated, and has no record."""

    pattern = "submission.rejected"
    request_id: str | None = None
    code: str = "invalid_submission"
    reasons: list[str]


class VerdictReached(Event):
    """A check ended. On the wire the verdict's fields stand at the top level of the body."""

    pattern = "verdict.{name}"
    name: str
    verdict: SerializeAsAny[Verdict]

    @field_validator("verdict")
    @classmethod
    def _as_its_model(cls, verdict: Verdict, info: ValidationInfo) -> Verdict:
        return typed(info.data.get("name", ""), verdict)


class ModelReady(Event):
    """The artifact is complete in the store."""

    pattern = "model.ready"
    artifact: Artifact
    # Subjects have no order between them, so this tells the manager that a fidelity verdict is on its way.
    fidelity_checked: bool = False


class ModelMoved(Event):
    """The store has another address than the record says, as after a restore at another path."""

    pattern = "model.moved"
    uri: _Text
    reward_uri: _Text | None = None


class ServiceReady(Event):
    """The model server has given a real answer. `url` is its own address, which takes only the platform's key."""

    pattern = "service.ready"
    url: _Text
    # The gateway's OpenAI API, where an evaluator's key calls the model by its id.
    base_url: _Text | None = None
    # The verdicts that users' own gates are to give.
    verdicts: list[str] = []
    served: Served | None = None


class EvaluationStarted(Event):
    """The model has passed its stress check, and waits for these verdicts from users' own gates."""

    pattern = "evaluation.started"
    verdicts: list[str]


class StatusChanged(Event):
    """The status changed. Announced once."""

    pattern = "status.changed"
    status: Status
    previous: Status | None = None
    reason: str
    actor: str


class ProfilerReady(Event):
    """The profiler twin has given a real answer."""

    pattern = "profiler.ready"
    url: _Text


class ProfilerRemoved(Event):
    """The profiler twin is gone."""

    pattern = "profiler.removed"
    url: str | None = None


class ProfilerYielded(Event):
    """The profiler twin gives its place to a waiting submission, or died, and will be started again."""

    pattern = "profiler.yielded"


class HealthChanged(Event):
    """A model server broke or was healed."""

    pattern = "health.changed"
    health: Health
    reason: _Text | None = None
    url: _Text | None = None
    restarts: int = 0
    served: Served | None = None


class StageStarted(Event):
    """A worker began or resumed a task. Its deadline runs from here."""

    pattern = "stage.started"
    task: Task
    stage: str
    attempt: int


class StageWaiting(Event):
    """A task is waiting, which stops its deadline. `attempts` is how many it has used up."""

    pattern = "stage.waiting"
    task: Task
    stage: str
    attempts: int
    reason: str
    position: int | None = None
    stalled: bool = False
    # No worker has taken it yet, so this report yields to any from one that has.
    queued: bool = False


class StageFailed(Event):
    """A worker gave up."""

    pattern = "stage.failed"
    task: Task | None = None
    failure: Failure


class ActionRequested(Event):
    """Anyone asks the manager to operate on a submission."""

    pattern = "{action}.requested"
    action: Action
    reason: _Text | None = None
    # Deactivate or tear down even what an alias needs: its target, or for a teardown its rollback target.
    force: bool = False
    # A policy asks, not a person: refused for a pinned model, an alias's target, or another `generation`.
    automatic: bool = False


class ActionAccepted(Event):
    """The manager took the request, or found it already fulfilled."""

    pattern = "{action}.accepted"
    action: Action
    reason: str | None = None


class ActionRejected(Event):
    """The manager refused a request, an alias move or a user's verdict, and changed nothing."""

    pattern = "{action}.rejected"
    action: Action | Literal["alias", "evaluation", "hold"]
    code: str = "conflict"
    reason: str


class GenerationStarted(Event):
    """An accepted retry or redeploy begins, now that nothing of the last generation is left."""

    pattern = "{action}.started"
    action: Literal["retry", "redeploy"]


class CleanupStarted(Event):
    """What a failure left behind is being removed."""

    pattern = "cleanup.started"
    reason: str


class GraceEnded(Event):
    """The grace period is over. The model is torn down if its sources are still there."""

    pattern = "grace.ended"


class SourceChecked(Event):
    """`gone` names a source that can no longer give this model, which makes the artifact the only copy."""

    pattern = "source.checked"
    gone: _Text | None = None


class ServiceRemoved(Event):
    """The model server and its twin are gone."""

    pattern = "service.removed"
    cause: Cause


class ModelRemoved(Event):
    """The artifact and the reward model are gone."""

    pattern = "model.removed"
    cause: Cause


class HoldRequested(Event):
    """A project's policy names the submission as its baseline or judge, or no longer does."""

    pattern = "hold.requested"
    project: Annotated[str, Field(pattern=NAME_PATTERN)]
    is_held: bool
    # The hold is an arena run's on its judge, and lapses after this long.
    judging_seconds: Annotated[float, Field(ge=0, le=86_400)] | None = None


class AliasRequested(Event):
    """Point the alias at the submission in the subject; with `expected`, only if it points there now."""

    pattern = "alias.requested"
    name: str
    expected: str | None = None
    # The submission must be the alias's previous target. If it is inactive, the move follows its redeploy.
    rollback: bool = False
    # Remove the alias instead. The submission must be its target.
    remove: bool = False
    # Move it even to a model that is worse, and without waiting for a score.
    force: bool = False
    # Who asked, where the manager itself sends this again, after that redeploy or that score.
    actor: str | None = None
    # Make the submission the alias's canary instead: with this share of the requests, or with a rising one.
    percent: Percent | None = None
    rollout: RolloutPlan | None = None
    # The submission must be the canary. Move the alias to it, or send it no more.
    promote: bool = False
    abort: bool = False
    # The manager's own finding on a step of that canary's rollout.
    judgement: Judgement | None = None

    @property
    def starts_canary(self) -> bool:
        return self.percent is not None or self.rollout is not None

    @property
    def is_move(self) -> bool:
        return not (self.starts_canary or self.promote or self.abort or self.judgement)

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        asked = (self.rollback or self.remove, self.percent, self.rollout, self.promote, self.abort, self.judgement)
        if sum(map(bool, asked)) > 1:
            raise ValueError("give only one of rollback, remove, percent, rollout, promote and abort")
        return self


class AliasMoved(Event):
    """The alias now points at the submission in the subject."""

    pattern = "alias.moved"
    name: str
    previous: str | None = None
    actor: str


class AliasRemoved(Event):
    """The alias, which pointed at the submission in the subject, is gone."""

    pattern = "alias.removed"
    name: str
    actor: str


class RolloutStarted(Event, Rollout):
    """The submission in the subject is now the alias's canary."""

    pattern = "rollout.started"


class RolloutAdvanced(Event, Rollout):
    """The canary has a new share. After a step that passed, the `figures` are that step's."""

    pattern = "rollout.advanced"


class RolloutPromoted(Event, Rollout):
    """The canary has become the alias's target."""

    pattern = "rollout.promoted"


class RolloutAborted(Event, Rollout):
    """The canary gets no more requests. `reason` says why."""

    pattern = "rollout.aborted"


def result_of(body: Mapping[str, Any]) -> str:
    """With `details_of`, this is an event in one line. Anyone on the bus may have written the body."""
    is_rollout = "step_id" in body  # Its status only repeats the event's type.
    return "" if is_rollout else str(body.get("status") or body.get("outcome") or "")


def details_of(body: Mapping[str, Any]) -> list[str]:
    failure = body.get("failure")
    share = f"{percent:g}%" if isinstance(percent := body.get("percent"), float) else None
    details = [body.get("name"), share, *map(body.get, ("stage", "reason", "reasons", "cause", "health"))]
    details.append(failure.get("message") if isinstance(failure, dict) else None)
    return ["; ".join(map(str, each)) if isinstance(each, list) else str(each) for each in details if each]
