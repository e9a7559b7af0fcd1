"""An alias as the manager stores it: with what is still to be done after its last change, should that be cut short."""

from typing import Literal

from pydantic import BaseModel

from modelyard._bus.connection import Bus
from modelyard._bus.topology import ALIASES
from modelyard._domain.names import is_name
from modelyard._domain.record import Alias
from modelyard._domain.rollout import Rollout


class RolloutNews(BaseModel):
    verb: Literal["started", "advanced", "promoted", "aborted"]
    rollout: Rollout


class StoredAlias(Alias):
    # The request that made the last change, whether that was a move, and what it did to a canary.
    request_seq: int = 0
    has_moved: bool = True
    news: list[RolloutNews] = []
    # The model that the last move pushed out of `previous`.
    released: str | None = None
    # How often each side's server had been restarted when the rollout's step began.
    restarts: dict[str, int] = {}

    @property
    def may_have_been_rolled_back(self) -> bool:
        """The first release stored a rollback like any other move back to the previous target."""
        return "rolled_back_from" not in self.model_fields_set and self.released == self.target

    @property
    def running(self) -> Rollout | None:
        return self.rollout if self.canary else None


async def read_alias(bus: Bus, name: str) -> tuple[StoredAlias | None, int]:
    """Also the revision, after which it can be written."""
    stored = await bus.get(ALIASES, name) if is_name(name) else None
    return StoredAlias.model_validate_json(stored.data) if stored and stored.data else None, stored.seq if stored else 0


async def write_alias(bus: Bus, alias: StoredAlias, revision: int) -> None:
    unknown = {"rolled_back_from"} - alias.model_fields_set
    await bus.put(ALIASES, alias.name, alias.model_dump_json(exclude=unknown).encode(), after=revision)
