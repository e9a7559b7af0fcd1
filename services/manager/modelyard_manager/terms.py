"""What a submission is held to: its project's policy, and the suite and models that its names stand for today."""

from collections.abc import Collection

from modelyard._bus.connection import Bus
from modelyard._bus.envelope import Caller
from modelyard._bus.quality import project_policy, resolve_model, stored_suite
from modelyard._domain.errors import InvalidInput
from modelyard._domain.submission import BUILT_IN_SUITE, Submission
from modelyard_manager.state import Terms


async def settle_terms(bus: Bus, submitted: Submission, caller: Caller, endpoints: Collection[str]) -> Terms:
    policy = await project_policy(bus, submitted.project)
    submission = policy.applied_to(submitted)
    quality = submission.quality
    name, version = quality.suite, None
    if name != BUILT_IN_SUITE:
        if (suite := await stored_suite(bus, name)) is None:
            reason = f"quality.suite: there is no suite {name}; add it with `modelyard suite add`"
            raise InvalidInput(reason, code="invalid_submission")
        # Its owner would read the suite in the submission's replies.
        if not (suite.shared or name == policy.quality.suite or caller.role == "admin" or caller.actor == suite.owner):
            raise InvalidInput(f"quality.suite: {name} is private to {suite.owner}", code="forbidden")
        suite.require_scorable(has_judge=quality.judge is not None)
        version = suite.version

    async def resolved(model: str | None, field: str) -> str | None:
        return await resolve_model(bus, model, endpoints, f"quality.{field}") if model else None

    return Terms(
        submission, version, await resolved(quality.baseline, "baseline"), await resolved(quality.judge, "judge")
    )
