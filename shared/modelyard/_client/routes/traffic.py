"""Aliases, rollouts, usage and webhooks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from modelyard._client.connection import PATIENT, poll
from modelyard._client.routes.base import path_of
from modelyard._client.routes.submissions import SubmissionRoutes
from modelyard._domain.errors import InvalidInput, NotFound
from modelyard._domain.record import Alias
from modelyard._domain.rollout import Rollout
from modelyard._domain.usage import Dimension, Usage
from modelyard._domain.webhooks import Attempt, Format, NewWebhook, Webhook


class TrafficRoutes(SubmissionRoutes):
    def alias(self, name: str) -> Alias:
        return Alias.model_validate(self.request("GET", path_of("aliases", name)))

    def aliases(self) -> Iterator[Alias]:
        return map(Alias.model_validate, self.request("GET", "/aliases")["items"])

    def set_alias(self, name: str, id: str, *, expected: str | None = None, force: bool = False) -> Alias:
        """With `expected`, the alias moves only if it points at that id now.

        Unless forced, it waits for a quality score that is under way, and raises `Conflict` for a worse model.
        """
        body = {"target": id, "expected": expected, "force": force}
        return Alias.model_validate(
            self._connection.request("PUT", path_of("aliases", name), json=body, timeout=PATIENT)
        )

    def rollback_alias(self, name: str, *, expected: str | None = None) -> Alias:
        """Move back to the previous target, after redeploying that if it is inactive. A second rollback is refused."""
        path, body = path_of("aliases", name, "rollback"), {"expected": expected}
        return Alias.model_validate(self._connection.request("POST", path, json=body, timeout=PATIENT))

    def remove_alias(self, name: str, *, expected: str | None = None) -> Alias:
        """Gives the alias as it was. With `expected`, it is removed only if it points at that id now."""
        return Alias.model_validate(self.request("DELETE", path_of("aliases", name), params={"expected": expected}))

    def set_canary(
        self, name: str, id: str, percent: float, *, expected: str | None = None, force: bool = False
    ) -> Alias:
        """Send that share of the alias's requests to `id`. `expected` and `force` are as for `set_alias`."""
        path = path_of("aliases", name, "canary")
        body = {"target": id, "percent": percent, "expected": expected, "force": force}
        return Alias.model_validate(self._connection.request("PUT", path, json=body, timeout=PATIENT))

    def start_rollout(
        self, name: str, id: str, *, expected: str | None = None, force: bool = False, **plan: Any
    ) -> Alias:
        """`plan` may have `steps`, `step_seconds`, `min_requests`, `max_error_rate` and `max_latency_ratio`."""
        path, body = path_of("aliases", name, "rollout"), {"target": id, "expected": expected, "force": force, **plan}
        return Alias.model_validate(self._connection.request("POST", path, json=body, timeout=PATIENT))

    def wait_for_rollout(
        self, started: Alias, *, timeout: float | None = None, on_progress: Callable[[Rollout], object] = lambda _: None
    ) -> Rollout:
        """The rollout that `start_rollout` gave, once its `status` is `promoted` or `aborted`."""
        if (first := started.rollout) is None:
            raise InvalidInput(f"{started.name} has no rollout")

        def read() -> Rollout:
            with suppress(NotFound):
                if (rollout := self.alias(first.name).rollout) and rollout.id == first.id:
                    return rollout
            # The alias has gone on to other things, so only the events tell how it ended.
            told = [Rollout(**event.data) for event in self.events(first.target, type="rollout.*", follow=False)]
            return [first, *(rollout for rollout in told if rollout.id == first.id)][-1]

        def standing(rollout: Rollout) -> str | None:
            on_progress(rollout)
            is_running = rollout.status == "running"
            return f"the rollout goes on, at {rollout.progress} ({rollout.reason})" if is_running else None

        return poll(read, standing, timeout)

    def promote_canary(self, name: str) -> Alias:
        return Alias.model_validate(self.request("POST", path_of("aliases", name, "promote")))

    def abort_canary(self, name: str) -> Alias:
        return Alias.model_validate(self.request("POST", path_of("aliases", name, "abort")))

    def usage(self, *, by: Dimension = "model", since: float | None = None) -> Iterator[Usage]:
        """The traffic of the last `since` seconds, by default a day, with the busiest first."""
        return map(Usage.model_validate, self.request("GET", "/usage", params={"by": by, "since": since})["items"])

    def add_webhook(
        self, url: str, *, types: Sequence[str] = (), projects: Sequence[str] = (), format: Format = "standard"
    ) -> NewWebhook:
        """Post events to `url` from now on. The `secret` cannot be read again."""
        body = {"url": url, "types": types, "projects": projects, "format": format}
        return NewWebhook.model_validate(self.request("POST", "/webhooks", json=body))

    def webhooks(self) -> Iterator[Webhook]:
        return map(Webhook.model_validate, self.request("GET", "/webhooks")["items"])

    def remove_webhook(self, id: str) -> Webhook:
        return Webhook.model_validate(self.request("DELETE", path_of("webhooks", id)))

    def test_webhook(self, id: str) -> Attempt:
        """Send one test event. The receiver took it if there is no `error`."""
        return Attempt.model_validate(self.request("POST", path_of("webhooks", id, "test")))
