"""A baseline is held for as long as a candidate may still have to be compared with it."""

from modelyard._domain.pipeline import Task
from modelyard._domain.record import baseline_hold, utc_now
from modelyard_manager import core
from modelyard_manager.ledger import Ledger
from modelyard_manager.lifecycle import Draft
from modelyard_manager.size import MAX_HOLDS
from modelyard_manager.state import Policy, State


async def update_hold(ledger: Ledger, policy: Policy, candidate: State) -> None:
    """Call it after each decision on the candidate. It looks again, as another decision may have overtaken that one."""
    while candidate.baseline_id:
        is_needed = candidate.awaits(Task.QUALITY)
        await _hold(ledger, policy, candidate.baseline_id, baseline_hold(candidate.id), is_needed)
        candidate = await ledger.read(candidate.id) or candidate
        if candidate.awaits(Task.QUALITY) == is_needed:
            return


async def _hold(ledger: Ledger, policy: Policy, baseline: str, hold: str, is_held: bool) -> None:
    def change(draft: Draft) -> None:
        has_room = len(draft.state.holds) < MAX_HOLDS // 2 or hold in draft.state.holds  # The rest is for aliases.
        draft.hold(hold, is_held and has_room and draft.state.status != "torndown")

    await ledger.apply(baseline, lambda state: core.amend(state, utc_now(), policy, change))
