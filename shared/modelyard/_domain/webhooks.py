"""Addresses to which public events are posted."""

from datetime import datetime
from fnmatch import fnmatchcase
from typing import Literal

from pydantic import BaseModel, Field

from modelyard._domain.record import FORMAT_VERSION

# Plain NATS: the gateway asks for a test, and any one replica of the webhook service answers.
TEST_SUBJECT = "modelyard-webhooks.test"

Format = Literal["standard", "slack"]


class _Subscription(BaseModel):
    id: str
    url: str
    types: list[str] = Field(description="Such as `rollout.*`. Empty for every public event.")
    projects: list[str] = Field(description="Empty for every project")
    format: Format
    actor: str
    created: datetime


class Attempt(BaseModel):
    """One request to a receiver. It was taken if there is no `error`."""

    status: int | None = None
    error: str | None = None
    retry_after: int | None = None


class Delivery(BaseModel):
    last_delivered: datetime | None = None
    error: str | None = Field(default=None, description="Why the last try failed; null if it did not")
    failing_since: datetime | None = None

    def after(self, attempt: Attempt, now: datetime) -> "Delivery":
        if attempt.error is None:
            return Delivery(last_delivered=now)
        since = self.failing_since or now
        return Delivery(last_delivered=self.last_delivered, error=attempt.error, failing_since=since)


class Webhook(Delivery, _Subscription):
    """Its `url` leaves out the parts that may be secret."""

    pending: int = Field(default=0, description="Events that the receiver has yet to take")


class NewWebhook(Webhook):
    secret: str


class StoredWebhook(_Subscription):
    format_version: int = FORMAT_VERSION
    secret: str
    # The position of the last event before it was added.
    after: int

    def wants_type(self, type: str) -> bool:
        return not self.types or any(fnmatchcase(type, pattern) for pattern in self.types)

    def wants_project(self, project: str | None) -> bool:
        return not self.projects or project in self.projects


class TestRequest(BaseModel):
    id: str
