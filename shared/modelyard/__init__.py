"""Modelyard's public Python API is what `__all__` lists, and the modules whose names have no leading underscore."""

from typing import TYPE_CHECKING

from modelyard._domain.errors import (
    Conflict,
    Forbidden,
    InvalidInput,
    ModelyardError,
    NotFound,
    TimedOut,
    Unavailable,
)
from modelyard._domain.record import Alias, Record
from modelyard._domain.replies import GradedReply
from modelyard._domain.rollout import Rollout
from modelyard._domain.submission import Submission
from modelyard._domain.usage import Usage
from modelyard._domain.verdicts import Verdict
from modelyard._domain.webhooks import Webhook

if TYPE_CHECKING:
    from modelyard._client import Client, Event
    from modelyard.gate import Gate
else:

    def __getattr__(name: str) -> object:
        """Every service imports this package, and few of them need an HTTP client."""
        if name in ("Client", "Event"):
            from modelyard import _client

            return getattr(_client, name)
        if name == "Gate":
            from modelyard.gate import Gate

            return Gate
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Alias",
    "Client",
    "Conflict",
    "Event",
    "Forbidden",
    "Gate",
    "GradedReply",
    "InvalidInput",
    "ModelyardError",
    "NotFound",
    "Record",
    "Rollout",
    "Submission",
    "TimedOut",
    "Unavailable",
    "Usage",
    "Verdict",
    "Webhook",
]
