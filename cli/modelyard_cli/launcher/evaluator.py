"""The NATS user for users' own services, in the launcher's NATS and in the shipped `users.conf`."""

from modelyard._bus.topology import CONSUMERS, EVENTS, log_subject, progress_subject
from modelyard.events import PUBLIC_EVENTS

EVALUATOR = "evaluator"
# Those that the first release stored hold the calibration text, so they can be heard as they pass, and not replayed.
_NOT_REPLAYED = "submission.accepted"


def evaluator_permissions() -> dict[str, object]:
    """NATS cannot match a part of a name, so every consumer is allowed, and then the platform's are denied."""
    filters = [f"modelyard.{type}.*" for type in PUBLIC_EVENTS if type != _NOT_REPLAYED]
    # The server refuses a consumer whose filter is not the one at the end of this subject.
    allowed = [*(f"$JS.API.CONSUMER.CREATE.{EVENTS.name}.*.{subject}" for subject in filters), *_uses("*")]
    ours = [consumer.name for consumer in CONSUMERS if consumer.stream == EVENTS]
    denied = [subject for name in ours for subject in (f"$JS.API.CONSUMER.CREATE.{EVENTS.name}.{name}.>", *_uses(name))]
    heard = [f"_INBOX_{EVALUATOR}.>", "modelyard.*.*.*", log_subject("*"), progress_subject("*")]
    return {"publish": {"allow": allowed, "deny": denied}, "subscribe": {"allow": heard}}


def _uses(consumer: str) -> list[str]:
    name = f"{EVENTS.name}.{consumer}"
    requests = [f"$JS.API.CONSUMER.{verb}.{name}" for verb in ("INFO", "DELETE", "MSG.NEXT")]
    return [*requests, f"$JS.ACK.{name}.>", f"$JS.ACK.*.*.{name}.>"]
