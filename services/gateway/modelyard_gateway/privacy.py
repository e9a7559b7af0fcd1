"""What a key may read of a submission: all of it, but the calibration text only if it is the owner's or an admin's."""

from typing import Any

from modelyard._bus.envelope import Caller
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.record import Record


def is_owner_or_admin(reader: Caller, record: Record) -> bool:
    return reader.role == "admin" or (reader.role, reader.actor) == ("developer", record.owner)


def record_for(reader: Caller, live: LiveRecord) -> Record:
    record = live.public()
    if not is_owner_or_admin(reader, record):
        record.submission = record.submission.without_calibration_text()
    return record


def hide_calibration_text(event: dict[str, Any]) -> None:
    """No event carries it but the first release's `submission.accepted`."""
    match event:
        case {"submission": {"quantization": {"calibration_text": str()} as quantization}}:
            quantization["calibration_text"] = None
