"""Removes an alias. Like a move, it is handled alone, and delivered again until each of its steps is done."""

from collections.abc import Callable

from modelyard._bus.connection import Bus
from modelyard._bus.envelope import Caller, Message
from modelyard._bus.topology import ALIASES
from modelyard._domain.actions import Refusal
from modelyard._domain.events import AliasRemoved, AliasRequested
from modelyard._domain.names import is_name
from modelyard._domain.record import Alias, alias_hold, rollback_hold
from modelyard_manager import core
from modelyard_manager.ledger import Ledger
from modelyard_manager.lifecycle import Draft
from modelyard_manager.state import Decision, Policy


async def remove_alias(
    bus: Bus, ledger: Ledger, policy: Policy, message: Message, request: AliasRequested, caller: Caller
) -> Decision | None:
    """The submission in the subject must be the alias's target."""
    name, target = request.name, message.submission_id

    async def amend(submission_id: str, change: Callable[[Draft], None]) -> Decision | None:
        return await ledger.apply(submission_id, lambda state: core.amend(state, message.time, policy, change))

    def conclude(draft: Draft) -> None:
        if not draft.is_first_delivery(message.seq):
            return
        if refusal:
            draft.refuse("alias", *refusal)
        else:
            draft.hold(alias_hold(name), False)
            draft.events.append(AliasRemoved(name=name, actor=caller.actor))

    if (state := await ledger.read(target)) is None:
        return None
    stored = await bus.get(ALIASES, name) if is_name(name) else None
    alias = Alias.model_validate_json(stored.data) if stored and stored.data else None
    # A target that is still held for an alias that is gone was left by an earlier delivery.
    refusal = _refusal(name, alias, target, caller, is_held=alias_hold(name) in state.holds)
    if stored and alias and not refusal and not state.has_heard(message.seq):
        if alias.previous:
            await amend(alias.previous, lambda draft: draft.hold(rollback_hold(name), False))
        await bus.put(ALIASES, name, b"", after=stored.seq)
    return await amend(target, conclude)


def _refusal(name: str, alias: Alias | None, target: str, caller: Caller, *, is_held: bool) -> Refusal | None:
    if caller.role != "admin":
        return "forbidden", "only an admin may remove an alias"
    if alias is None:
        return None if is_held else ("not_found", f"there is no alias {name[:63]}")
    if alias.target != target:
        return "unexpected_target", f"{name} points at {alias.target}, not at {target}"
    return None
