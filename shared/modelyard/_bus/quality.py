"""What NATS holds for the quality verdict: the suites' names, the projects' policies and each row's score."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress

from modelyard._bus.connection import Bus, Raced
from modelyard._bus.topology import ALIASES, PROJECTS, SCORES, SUITES
from modelyard._domain.errors import InvalidInput
from modelyard._domain.names import is_id, is_name
from modelyard._domain.policy import ProjectPolicy
from modelyard._domain.record import Alias, Record
from modelyard._domain.suite import SuiteInfo


async def stored_suite(bus: Bus, name: str) -> SuiteInfo | None:
    stored = await bus.get(SUITES, name) if is_name(name) else None
    return SuiteInfo.model_validate_json(stored.data) if stored and stored.data else None


async def project_policy(bus: Bus, project: str) -> ProjectPolicy:
    stored = await bus.get(PROJECTS, project)
    return ProjectPolicy.model_validate_json(stored.data) if stored and stored.data else ProjectPolicy()


async def resolve_model(bus: Bus, name: str, endpoints: Collection[str], field: str) -> str | None:
    """The id that a model reference stands for now, or None for an outside endpoint. `field` is where it was named."""
    stored = await bus.get(ALIASES, name)
    alias = Alias.model_validate_json(stored.data).target if stored and stored.data else None
    found = name if is_id(name) and await bus.record(name) else alias
    code = f"invalid_{field.rpartition('.')[2]}"
    if found and name in endpoints:
        raise InvalidInput(
            f"{field}: {name} is both a model here and an outside endpoint; rename the endpoint", code=code
        )
    if not found and name not in endpoints:
        raise InvalidInput(f"{field}: there is no id, alias or endpoint {name}", code=code)
    return found


def _scores_key(record: Record, suite: str) -> str:
    return f"{record.id}.{record.build}.{suite.replace('@', '.')}"


async def kept_row_scores(bus: Bus, record: Record, suite: str) -> list[float | None]:
    """In the order of asking, for as many rows as it has answered."""
    stored = await bus.get(SCORES, _scores_key(record, suite))
    return list(json.loads(stored.data)) if stored else []


async def forget_row_scores(bus: Bus, submission_id: str) -> None:
    await bus.forget(SCORES, f"{submission_id}.>")


async def keep_row_scores(bus: Bus, record: Record, suite: str, scores: Sequence[float | None]) -> None:
    """Unless more are kept already."""
    while True:
        stored = await bus.get(SCORES, key := _scores_key(record, suite))
        if stored and len(json.loads(stored.data)) >= len(scores):
            return
        with suppress(Raced):
            await bus.put(SCORES, key, json.dumps(scores).encode(), after=stored.seq if stored else 0)
            return
