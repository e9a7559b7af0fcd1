"""Graded replies in the data store, as JSON Lines.

A verdict's are its evidence, and have the worst first. A model's answers to a suite are in the order of asking, so
that any two models' can be paired, and so that a baseline is asked only once.
"""

import hashlib
from collections.abc import Iterable, Iterator

from modelyard._domain.errors import NotFound
from modelyard._domain.record import Record, utc_now
from modelyard._domain.replies import GradedReply
from modelyard._domain.serving import OutsideEndpoint
from modelyard._domain.suite import suite_name
from modelyard._store.data import SUBMISSIONS, DataStore, as_lines, submission_prefix
from modelyard._store.suites import suite_prefix


def _verdict_key(submission_id: str, verdict: str) -> str:
    return f"{submission_prefix(submission_id)}/replies/{verdict}.jsonl"


def write_replies(store: DataStore, submission_id: str, verdict: str, worst_first: Iterable[GradedReply]) -> None:
    store.write(_verdict_key(submission_id, verdict), as_lines(worst_first))


def read_replies(store: DataStore, submission_id: str, verdict: str) -> Iterator[bytes]:
    """Each as JSON."""
    return store.read_lines(_verdict_key(submission_id, verdict))


def answers_key(model: Record | OutsideEndpoint, suite: str) -> str:
    if isinstance(model, Record):
        return f"{_answers_prefix(model.id, suite_name(suite))}/{model.build}/{suite}.jsonl"
    # The model behind an endpoint can change under one name, so its answers count only on the day they were given.
    server = hashlib.sha256(f"{model.url} {model.model}".encode()).hexdigest()[:16]
    return f"{suite_prefix(suite_name(suite))}/answers/{server}/{utc_now():%F}/{suite}.jsonl"


def _answers_prefix(submission_id: str, suite: str) -> str:
    return f"{submission_prefix(submission_id)}/answers/{suite}"


def delete_suite(store: DataStore, name: str) -> None:
    for submission_id in store.names(SUBMISSIONS):
        store.delete(_answers_prefix(submission_id, name))
    store.delete(suite_prefix(name))


def read_answers(store: DataStore, key: str) -> list[GradedReply]:
    try:
        return [GradedReply.model_validate_json(line) for line in store.read_lines(key)]
    except NotFound:
        return []
