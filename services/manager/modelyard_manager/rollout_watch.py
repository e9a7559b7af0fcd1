"""Looks at each canary once a second, and asks for its next step or its end.

It keeps nothing of its own that matters, so any replica can do it, and a restart loses nothing.
"""

from contextlib import suppress

from modelyard._bus.connection import Bus, Raced
from modelyard._bus.envelope import Caller, Message
from modelyard._bus.topology import ALIASES, STEPS
from modelyard._domain.errors import Unavailable
from modelyard._domain.events import AliasRequested
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.record import utc_now
from modelyard._domain.rollout import Judgement, Rollout
from modelyard._domain.step_traffic import Side, StepTraffic
from modelyard_manager.lifecycle import MANAGER
from modelyard_manager.step_analysis import judge
from modelyard_manager.stored_alias import StoredAlias, read_alias, write_alias


class RolloutWatch:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._position = 0
        self._with_canary: set[str] = set()
        # The steps whose canary had crashed at the last look.
        self._crashed: set[int] = set()

    async def look(self) -> None:
        with suppress(Unavailable):  # The connection logs an outage.
            await self._look_at_all()

    async def _look_at_all(self) -> None:
        async for stored in self._bus.all_of(ALIASES.stream, ALIASES.subject("*"), self._position):
            self._position = stored.seq
            self._with_canary.add(stored.subject.removeprefix(ALIASES.subject("")))
        for name in sorted(self._with_canary):
            alias, revision = await read_alias(self._bus, name)
            if alias and alias.running:
                await self._look_at(alias, alias.running, revision)
            else:
                self._with_canary.discard(name)

    async def _look_at(self, alias: StoredAlias, rollout: Rollout, revision: int) -> None:
        canary, baseline = await self._bus.record(rollout.target), await self._bus.record(rollout.baseline)
        if canary is None or baseline is None:
            return
        judgement = judge(rollout, await self._traffic(rollout), (utc_now() - rollout.step_started).total_seconds())
        judgement = self._allowing_for_health(judgement, alias, canary, baseline)
        if judgement.outcome != "waiting":
            request = Message(rollout.target, AliasRequested(name=alias.name, judgement=judgement))
            message_id = f"step-{rollout.step_id}-{judgement.outcome}"
            await self._bus.publish(request, message_id, Caller(MANAGER).headers())
        elif (judgement.reason, judgement.figures) != (rollout.reason, rollout.figures):
            rollout.reason, rollout.figures = judgement.reason, judgement.figures
            with suppress(Raced):
                await write_alias(self._bus, alias, revision)

    async def _traffic(self, rollout: Rollout) -> StepTraffic:
        # By subject, because a count that is written again meanwhile is read twice.
        counts = self._bus.all_of(STEPS.stream, STEPS.subject(f"{rollout.step_id}.*"))
        parts = {stored.subject: StepTraffic.model_validate_json(stored.data) async for stored in counts}.values()
        return StepTraffic(
            canary=sum((part.canary for part in parts), Side()), baseline=sum((part.baseline for part in parts), Side())
        )

    def _allowing_for_health(
        self, judgement: Judgement, alias: StoredAlias, canary: LiveRecord, baseline: LiveRecord
    ) -> Judgement:
        """A server that is healed quickly fails too few requests to be judged by them.

        When the whole platform restarts, both servers do, though not in the same instant: hence the second look.
        """

        def crashes(record: LiveRecord) -> int:
            return max(record.restarts - alias.restarts.get(record.id, 0), 0) + (record.health == "down")

        def instead(outcome: str, why: str) -> Judgement:
            counts = judgement.figures.canary
            reason = f"{why}; it failed {counts.failed} of {counts.requests} requests"
            return judgement.model_copy(update={"outcome": outcome, "reason": reason})

        had_crashed = judgement.step_id in self._crashed
        self._crashed.discard(judgement.step_id)
        if canary.status != "deployed" or canary.removal:
            return instead("failed", "the canary was stopped")
        if not (alias.rollout and alias.rollout.plan):
            return judgement
        if crashes(canary) > crashes(baseline):
            if had_crashed:
                return instead("failed", "the canary's server went down")
            self._crashed.add(judgement.step_id)
        elif judgement.outcome != "passed" or canary.health in (None, "ok"):
            return judgement
        return instead("waiting", "waiting for the canary's server")
