"""Which side a request goes to, and this replica's counts of the two sides, which the manager reads."""

import hashlib
import random
import time
import uuid
from dataclasses import dataclass, field

from modelyard._bus.connection import Bus
from modelyard._bus.topology import STEPS
from modelyard._domain.rollout import Rollout
from modelyard._domain.step_traffic import StepTraffic

_IDLE_SECONDS = 3600


def is_for_canary(rollout: Rollout, user: str | None) -> bool:
    """A user has one draw for each canary, so stays with it as the share rises, and is not first for every one."""
    if not user:
        return random.random() * 100 < rollout.percent
    digest = hashlib.sha256(f"{rollout.name} {rollout.target} {user}".encode()).digest()
    return int.from_bytes(digest[:4]) / 2**32 * 100 < rollout.percent


@dataclass
class _Count:
    key: str
    traffic: StepTraffic = field(default_factory=StepTraffic)
    changed_at: float = 0.0
    saved_at: float = 0.0


class StepCounts:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._counts: dict[int, _Count] = {}

    def of(self, rollout: Rollout) -> StepTraffic:
        """To be added to at once."""
        if (count := self._counts.get(rollout.step_id)) is None:
            count = self._counts[rollout.step_id] = _Count(f"{rollout.step_id}.{uuid.uuid4().hex}")
        count.changed_at = time.monotonic()
        return count.traffic

    async def save(self) -> None:
        for step_id, count in list(self._counts.items()):
            if count.changed_at >= count.saved_at:
                now = time.monotonic()
                await self._bus.put(STEPS, count.key, count.traffic.model_dump_json().encode())
                count.saved_at = now
            elif time.monotonic() - count.changed_at > _IDLE_SECONDS:
                del self._counts[step_id]
