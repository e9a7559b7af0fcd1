"""A verdict's graded replies in the data store, as JSON Lines with the worst first."""

from collections.abc import Iterable, Iterator
from itertools import islice

from modelyard._domain.replies import GradedReply
from modelyard._store.data import DataStore, submission_prefix

_LINES_A_CHUNK = 256


def _key(submission_id: str, verdict: str) -> str:
    return f"{submission_prefix(submission_id)}/replies/{verdict}.jsonl"


def write_replies(store: DataStore, submission_id: str, verdict: str, worst_first: Iterable[GradedReply]) -> None:
    lines = (reply.model_dump_json().encode() + b"\n" for reply in worst_first)
    store.write(_key(submission_id, verdict), map(b"".join, _in_chunks(lines)))


def read_replies(store: DataStore, submission_id: str, verdict: str, most: int | None) -> Iterator[list[bytes]]:
    """Some at a time, each as JSON."""
    return _in_chunks(islice(store.read_lines(_key(submission_id, verdict)), most))


def _in_chunks(lines: Iterator[bytes]) -> Iterator[list[bytes]]:
    return iter(lambda: list(islice(lines, _LINES_A_CHUNK)), [])
