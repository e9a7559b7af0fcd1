"""What each service sends and reads. The NATS permissions and the AsyncAPI operations both come from this."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from modelyard._bus import topology
from modelyard._bus.envelope import EVENT_TYPES, SUBMIT_SUBJECT
from modelyard._bus.topology import (
    ALIASES,
    ARENA,
    BATTLES,
    CHECKPOINTS,
    CONSUMERS_OF,
    DELIVERIES,
    KEYS,
    LEASES,
    PROJECTS,
    RECORDS,
    SCORES,
    SECRETS,
    SERVING,
    STEPS,
    SUITES,
    UPLOADS,
    WEBHOOKS,
    Consumer,
    Stream,
)
from modelyard._domain.capacity import SERVERS_SUBJECT, STORAGE_SUBJECT
from modelyard._domain.leaderboard import PAIRING_SUBJECT, RANKING_SUBJECT
from modelyard._domain.pipeline import REPORTS, RESERVED_VERDICTS, WORKERS, Task, tasks_of
from modelyard._domain.uploads import FOLDER_SUBJECT
from modelyard._domain.webhooks import TEST_SUBJECT

LOGS = topology.log_subject("*")
PROGRESS = topology.progress_subject("*")
ANSWERS = topology.answer_subject("*")
QUESTIONS = [PAIRING_SUBJECT, RANKING_SUBJECT]
_ANSWERS_ON = {"deployer": [SERVERS_SUBJECT], "quantizer": [STORAGE_SUBJECT, FOLDER_SUBJECT]}
_ALSO_READS = {
    "quantizer": [topology.CLAIMS, UPLOADS.stream],
    "scorer": [topology.CLAIMS, SCORES.stream, ALIASES.stream],
    "deployer": [SERVING.stream],
}
_ALSO_WRITES = {"quantizer": [UPLOADS.subject(">")], "scorer": [SCORES.subject(">")]}


@dataclass(frozen=True)
class Traffic:
    publishes: list[str]
    subscribes: list[str]
    reads: list[Stream]
    consumes: list[Consumer] = field(default_factory=list)
    purges: list[Stream] = field(default_factory=list)
    erases: list[Stream] = field(default_factory=list)
    # Exceptions to `publishes`.
    never: list[str] = field(default_factory=list)
    declares: bool = False
    replies: bool = False


def _events(types: Iterable[str]) -> list[str]:
    return [f"modelyard.{type}.*" for type in types]


def _worker(service: str) -> Traffic:
    says = [*(event for task in tasks_of(service) for event in task.row.publishes), *REPORTS.get(service, ())]
    return Traffic(
        publishes=[
            *_events([*says, "stage.started", "stage.waiting", "stage.failed"]),
            LOGS,
            PROGRESS,
            LEASES.subject(f"{service}.>"),
            *(CHECKPOINTS.subject(f"{task}.>") for task in tasks_of(service)),
            *_ALSO_WRITES.get(service, ()),
        ],
        subscribes=[RECORDS.subject("*"), *_ANSWERS_ON.get(service, ())],
        reads=[topology.EVENTS, RECORDS.stream, LEASES.stream, CHECKPOINTS.stream, *_ALSO_READS.get(service, ())],
        consumes=CONSUMERS_OF[service],
        replies=service in _ANSWERS_ON,
    )


_REQUESTS = [type for type in EVENT_TYPES if type.endswith(".requested")]
_DECISIONS = [
    *(
        type
        for type in EVENT_TYPES
        if type.endswith((".accepted", ".rejected", ".started")) and type != "stage.started"
    ),
    *("status.changed", "grace.ended", "alias.moved", "alias.removed"),
    *("rollout.advanced", "rollout.promoted", "rollout.aborted"),
    # A rollback that waited for a redeploy, a move that waited for a score, or a rollout's next step.
    "alias.requested",
    # It records these itself when their worker gives up.
    *(f"verdict.{task.verdict}" for task in Task if task.verdict and task.row.if_given_up == "inconclusive"),
]
_LEDGERS = [topology.DECISIONS, topology.IDS, topology.CLAIMS, topology.TIMERS]
_PROJECTIONS = [RECORDS.stream, SERVING.stream, ALIASES.stream]
_USAGE = [topology.USAGE_MINUTES.stream, topology.USAGE_HOURS.stream]
_FOLLOWED_BY_GATEWAY = [topology.EVENTS, topology.LOGS, RECORDS.stream, ALIASES.stream, KEYS.stream]


def _subjects(streams: Iterable[Stream]) -> list[str]:
    return [subject for stream in streams for subject in stream.subjects]


TRAFFIC = {
    "manager": Traffic(
        publishes=[
            *_events(_DECISIONS),
            *_subjects([*_LEDGERS, *_PROJECTIONS]),
            ANSWERS,
            LOGS,
            LEASES.subject("manager.health"),
        ],
        subscribes=[],
        reads=[topology.EVENTS, *_LEDGERS, *_PROJECTIONS, SUITES.stream, PROJECTS.stream, SCORES.stream, STEPS.stream],
        consumes=CONSUMERS_OF["manager"],
        purges=[SERVING.stream, SCORES.stream],
        declares=True,
    ),
    **{service: _worker(service) for service in WORKERS},
    "arena": Traffic(
        publishes=[*_events(["deactivate.requested"]), ARENA.subject(">"), LOGS, LEASES.subject("arena.health")],
        subscribes=[*QUESTIONS, *topology.VOTES.subjects],
        reads=[topology.VOTES, RECORDS.stream, SERVING.stream, ARENA.stream, PROJECTS.stream],
        purges=[ARENA.stream],
        replies=True,
    ),
    "webhooks": Traffic(
        publishes=[*_subjects([topology.OUTBOX, DELIVERIES.stream]), LEASES.subject("webhooks.>")],
        subscribes=[TEST_SUBJECT, *topology.OUTBOX.subjects],
        reads=[topology.OUTBOX, DELIVERIES.stream, WEBHOOKS.stream, RECORDS.stream, LEASES.stream],
        consumes=CONSUMERS_OF["webhooks"],
        purges=[topology.OUTBOX, DELIVERIES.stream],
        erases=[topology.OUTBOX],
        replies=True,
    ),
    "gateway": Traffic(
        publishes=[
            SUBMIT_SUBJECT,
            *_events([*_REQUESTS, "verdict.*"]),
            *_subjects([topology.VOTES, KEYS.stream, BATTLES.stream, SUITES.stream, PROJECTS.stream]),
            *_subjects([WEBHOOKS.stream, STEPS.stream, *_USAGE]),
            topology.SPENDING_SUBJECT,
            TEST_SUBJECT,
            *QUESTIONS,
            SERVERS_SUBJECT,
            STORAGE_SUBJECT,
            FOLDER_SUBJECT,
            UPLOADS.subject(">"),
            LEASES.subject("gateway.health"),
            SECRETS.subject(">"),
            topology.VOTERS.subject(">"),
        ],
        never=_events(f"verdict.{name}" for name in RESERVED_VERDICTS),
        subscribes=[*_subjects([*_FOLLOWED_BY_GATEWAY, PROJECTS.stream]), PROGRESS, ANSWERS, topology.SPENDING_SUBJECT],
        reads=[
            *_FOLLOWED_BY_GATEWAY,
            topology.IDS,
            topology.CLAIMS,
            topology.VOTES,
            SERVING.stream,
            BATTLES.stream,
            SECRETS.stream,
            topology.VOTERS.stream,
            ARENA.stream,
            SUITES.stream,
            PROJECTS.stream,
            WEBHOOKS.stream,
            DELIVERIES.stream,
            topology.OUTBOX,
            *_USAGE,
            UPLOADS.stream,
        ],
        purges=[topology.OUTBOX, DELIVERIES.stream],
    ),
}
