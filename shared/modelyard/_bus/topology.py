"""Every stream, bucket and consumer. The manager declares them; the other services bind and wait."""

from dataclasses import dataclass

from modelyard._bus.envelope import SUBMIT_SUBJECT
from modelyard._domain.pipeline import WORKERS, Task, tasks_of

_DAY = 24 * 3600


@dataclass(frozen=True)
class Stream:
    name: str
    subjects: tuple[str, ...]
    max_age: float = 0
    max_bytes: int = -1
    per_subject: int = -1
    work_queue: bool = False


@dataclass(frozen=True)
class Bucket:
    """A JetStream key-value bucket, which is a stream that keeps the last message of each subject."""

    name: str
    ttl: float = 0

    def subject(self, key: str) -> str:
        return f"$KV.{self.name}.{key}"

    @property
    def stream(self) -> Stream:
        return Stream(f"KV_{self.name}", (self.subject(">"),), max_age=self.ttl, per_subject=1)


@dataclass(frozen=True)
class Consumer:
    name: str
    stream: Stream
    subject: str
    # One message at a time across all replicas.
    serial: bool = False


EVENTS = Stream("MODELYARD", ("modelyard.*.*.*", SUBMIT_SUBJECT))
# The last decision for each submission: its whole state, and the events that announce it.
DECISIONS = Stream("MODELYARD_DECISIONS", ("modelyard-decision.*",), per_subject=1)
# One message for each id, in the order they were given out, so that lists can be paged.
IDS = Stream("MODELYARD_IDS", ("modelyard-id.*",))
# Request ids, quotas and alias moves: `modelyard-claim.<kind>.<key>`.
CLAIMS = Stream("MODELYARD_CLAIMS", ("modelyard-claim.*.*",), per_subject=1)
INSTALLATION_SUBJECT = "modelyard-claim.installation.id"
TIMERS = Stream("MODELYARD_TIMERS", ("modelyard-timer.*",), work_queue=True)
LOGS = Stream("MODELYARD_LOGS", ("modelyard-log.*",), max_age=30 * _DAY, max_bytes=512 * 2**20, per_subject=10_000)
VOTES = Stream("MODELYARD_VOTES", ("modelyard-vote.>",))
# What each webhook's receiver has yet to take.
OUTBOX = Stream("MODELYARD_OUTBOX", ("modelyard-outbox.*",), max_age=30 * _DAY)
STREAMS = (EVENTS, DECISIONS, IDS, CLAIMS, TIMERS, LOGS, VOTES, OUTBOX)

RECORDS = Bucket("modelyard-records")
# The ids that have a model server, so that nobody has to search the whole history for them.
SERVING = Bucket("modelyard-serving")
ALIASES = Bucket("modelyard-aliases")
KEYS = Bucket("modelyard-keys")
# The gateways' key for reply ids and for hashing users.
SECRETS = Bucket("modelyard-secrets")
# Declared with `lease_seconds` as its time to live.
LEASES = Bucket("modelyard-leases")
CHECKPOINTS = Bucket("modelyard-checkpoints", ttl=2 * _DAY)
BATTLES = Bucket("modelyard-battles", ttl=7 * _DAY)
# For each hashed user: the battles that have used up their share, and when their text was erased.
VOTERS = Bucket("modelyard-voters")
ARENA = Bucket("modelyard-arena")
# What is known of each suite. Its rows are in the data store.
SUITES = Bucket("modelyard-suites")
PROJECTS = Bucket("modelyard-projects")
# Each row's score, by model and suite, for the manager to tell whether an alias would move to a worse model.
SCORES = Bucket("modelyard-scores")
WEBHOOKS = Bucket("modelyard-webhooks")
# How the last try at each webhook went.
DELIVERIES = Bucket("modelyard-deliveries")
# What each gateway replica has counted of each step of a rollout: `<step id>.<count>`.
STEPS = Bucket("modelyard-steps", ttl=30 * _DAY)
# Each gateway replica's totals: `<start of the period>.<sheet>`. Each lasts a period longer than can be asked for.
USAGE_DAYS = 31
USAGE_MINUTES = Bucket("modelyard-usage-minutes", ttl=2 * 3600 + 60)
USAGE_HOURS = Bucket("modelyard-usage-hours", ttl=USAGE_DAYS * _DAY + 3600)
# Each owner's uploads. Their files are in the data store.
UPLOADS = Bucket("modelyard-uploads")
BUCKETS = (
    *(RECORDS, SERVING, ALIASES, KEYS, LEASES, CHECKPOINTS, BATTLES, ARENA, SUITES, PROJECTS, SCORES),
    *(SECRETS, VOTERS, WEBHOOKS, DELIVERIES, STEPS, USAGE_MINUTES, USAGE_HOURS, UPLOADS),
)

# Plain NATS: the gateway's replicas tell each other what keys with limits have spent.
SPENDING_SUBJECT = "modelyard-spending"

SUBMISSIONS_CONSUMER = Consumer("manager--submissions", EVENTS, SUBMIT_SUBJECT)
EVENTS_CONSUMER = Consumer("manager--events", EVENTS, "modelyard.*.*.*")
ALIASES_CONSUMER = Consumer("manager--aliases", EVENTS, "modelyard.alias.requested.*", serial=True)
TIMERS_CONSUMER = Consumer("manager--timers", TIMERS, "modelyard-timer.*")
WEBHOOKS_CONSUMER = Consumer("webhooks--events", EVENTS, "modelyard.*.*.*", serial=True)


def consumers_for(task: Task) -> list[Consumer]:
    """One for each waking event, so that a new waking event leaves the others' positions as they are."""
    return [Consumer(f"{task}--{wake.replace('.', '-')}", EVENTS, f"modelyard.{wake}.*") for wake in task.row.woken_by]


CONSUMERS_OF = {
    "manager": [SUBMISSIONS_CONSUMER, EVENTS_CONSUMER, ALIASES_CONSUMER, TIMERS_CONSUMER],
    **{service: [each for task in tasks_of(service) for each in consumers_for(task)] for service in WORKERS},
    "webhooks": [WEBHOOKS_CONSUMER],
}
CONSUMERS = [consumer for consumers in CONSUMERS_OF.values() for consumer in consumers]


def log_subject(submission_id: str) -> str:
    return f"modelyard-log.{submission_id}"


def outbox_subject(webhook_id: str) -> str:
    return f"modelyard-outbox.{webhook_id}"


def progress_subject(submission_id: str) -> str:
    """Plain NATS: progress is stale within a second, so it is not stored."""
    return f"modelyard-progress.{submission_id}"


def answer_subject(token: str) -> str:
    """Plain NATS: where the manager answers a caller who is waiting."""
    return f"modelyard-answer.{token}"
