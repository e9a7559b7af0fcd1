"""Every public subject, with the shape of what travels on it."""

import inspect
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel

from modelyard._bus import topology
from modelyard._bus.envelope import SUBMIT_SUBJECT
from modelyard._domain.record import Record
from modelyard._domain.submission import Submission
from modelyard.events import PUBLIC_EVENTS

ID = "{submission_id}"


@dataclass(frozen=True)
class Channel:
    # A subject, with `{name}` for each part that varies.
    address: str
    description: str
    payload: type[BaseModel]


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


CHANNELS = [
    Channel(SUBMIT_SUBJECT, "Submits a model. It is answered by `submission.accepted` or `.rejected`.", Submission),
    *(
        Channel(f"modelyard.{type.replace('*', '{name}')}.{ID}", inspect.getdoc(kind) or "", kind)
        for type, kind in PUBLIC_EVENTS.items()
    ),
    Channel(topology.log_subject(ID), "A line of a submission's log.", LogLine),
    Channel(topology.progress_subject(ID), "How far a stage has come. Not stored.", Progress),
    Channel(topology.RECORDS.subject(ID), "A submission's record, with further internal fields.", Record),
]


def overlaps(address: str, pattern: str) -> bool:
    """Whether some subject fits both a channel's address and a NATS pattern."""
    ours, theirs = address.split("."), pattern.split(".")
    for mine, other in zip(ours, theirs, strict=False):
        if other == ">":
            return True
        if mine != other and other != "*" and not mine.startswith("{"):
            return False
    return len(ours) == len(theirs)
