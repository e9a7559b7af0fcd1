"""Calibration text is often a team's private data. Only the record holds it, and only until teardown."""

from contextlib import suppress

from modelyard._bus.connection import Bus
from modelyard._bus.topology import EVENTS
from modelyard._domain.errors import InvalidInput
from modelyard._domain.events import SubmissionAccepted
from modelyard._domain.text import parse_json


async def erase_if_private(bus: Bus, seq: int, body: bytes) -> None:
    """For a submission that has been answered."""
    if _holds_text(body):
        await bus.erase(EVENTS, seq)


async def erase_from_history(bus: Bus, submission_id: str) -> None:
    """The first release repeated the text in `submission.accepted`."""
    if accepted := await bus.last(EVENTS, f"modelyard.{SubmissionAccepted.pattern}.{submission_id}"):
        await erase_if_private(bus, accepted.seq, accepted.data)


def _holds_text(body: bytes) -> bool:
    """Wherever the key stands, and also in what cannot be parsed: a rejected submission is just as private."""
    with suppress(InvalidInput):
        return _has_key(parse_json(body))
    return b"calibration_text" in body


def _has_key(value: object) -> bool:
    return isinstance(value, dict) and (bool(value.get("calibration_text")) or any(map(_has_key, value.values())))
