"""A model that others are compared with, or judged by, is held for as long as they need it."""

from modelyard._bus.connection import Bus
from modelyard._bus.topology import CLAIMS
from modelyard._domain.names import is_id
from modelyard._domain.pipeline import Task
from modelyard._domain.record import baseline_hold, judge_hold, utc_now
from modelyard_manager import core
from modelyard_manager.ledger import Ledger
from modelyard_manager.lifecycle import Draft
from modelyard_manager.size import MAX_HOLDS
from modelyard_manager.state import Policy, State

_LAST_SAFETY_JUDGE = "modelyard-claim.judge.safety"


async def update_holds(ledger: Ledger, policy: Policy, candidate: State) -> None:
    """Call it after each decision on the candidate. It looks again, as another decision may have overtaken that one."""
    while candidate.baseline_id or candidate.judge_id:
        is_needed = candidate.awaits(Task.QUALITY)
        for model, hold in ((candidate.baseline_id, baseline_hold), (candidate.judge_id, judge_hold)):
            if model:
                await _hold(ledger, policy, model, hold(candidate.id), is_needed)
        candidate = await ledger.read(candidate.id) or candidate
        if candidate.awaits(Task.QUALITY) == is_needed:
            return


async def _hold(ledger: Ledger, policy: Policy, model: str, hold: str, is_held: bool) -> None:
    def change(draft: Draft) -> None:
        has_room = len(draft.state.holds) < MAX_HOLDS // 2 or hold in draft.state.holds  # The rest is for aliases.
        draft.hold(hold, is_held and has_room and draft.state.status != "torndown")

    await ledger.apply(model, lambda state: core.amend(state, utc_now(), policy, change))


async def move_safety_hold(bus: Bus, ledger: Ledger, policy: Policy) -> None:
    """At a start, as the setting may have changed. Any decision on a model sets this hold right."""
    stored = await bus.last(CLAIMS, _LAST_SAFETY_JUDGE)
    before, now = stored.data.decode() if stored else "", policy.safety_judge or ""
    if before != now:
        for model in filter(is_id, (now, before)):
            await ledger.apply(model, lambda state: core.tick(state, utc_now(), policy))
        await bus.append(_LAST_SAFETY_JUDGE, now.encode())
