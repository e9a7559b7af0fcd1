"""Moves aliases. Moves are handled one at a time, and an unfinished one is delivered again before the next.

The new target is held before the alias points at it, and the old one released after, so no deactivation can
slip in between.
"""

from collections.abc import Callable

from modelyard._bus.connection import Bus
from modelyard._bus.envelope import Caller, Message
from modelyard._bus.topology import ALIASES
from modelyard._domain.actions import Refusal
from modelyard._domain.events import ActionRequested, AliasMoved, AliasRequested
from modelyard._domain.names import is_id, is_name
from modelyard._domain.record import Alias, alias_hold, rollback_hold
from modelyard_manager import core
from modelyard_manager.ledger import Ledger
from modelyard_manager.lifecycle import Draft
from modelyard_manager.promotion import Evidence, weigh
from modelyard_manager.requests import operate
from modelyard_manager.size import MAX_HOLDS
from modelyard_manager.state import Decision, DeferredMove, Policy, State


class _StoredAlias(Alias):
    # The request that made this move, and the model that it pushed out of `previous`.
    request_seq: int = 0
    released: str | None = None

    @property
    def may_have_been_rolled_back(self) -> bool:
        """The first release stored a rollback like any other move back to the previous target."""
        return "rolled_back_from" not in self.model_fields_set and self.released == self.target


class Aliases:
    def __init__(self, bus: Bus, ledger: Ledger, policy: Policy) -> None:
        self._bus = bus
        self._ledger = ledger
        self._policy = policy

    async def move(self, message: Message, request: AliasRequested, caller: Caller) -> Decision | None:
        name, target = request.name, message.submission_id

        async def amend(submission_id: str, change: Callable[[Draft], None]) -> Decision | None:
            return await self._ledger.apply(
                submission_id, lambda state: core.amend(state, message.time, self._policy, change)
            )

        stored = await self._bus.get(ALIASES, name) if is_name(name) else None
        alias = _StoredAlias.model_validate_json(stored.data) if stored and stored.data else None
        if alias is None or alias.request_seq != message.seq:
            evidence = await self._evidence(request, target, alias)
            taken = await amend(target, lambda draft: _take(draft, request, caller, alias, evidence, message.seq))
            # A request that counts as heard is over: it was refused, changed nothing, or waits for its target.
            if taken is None or taken.state.has_heard(message.seq):
                return taken
            left = alias and alias.target
            alias = _StoredAlias(
                name=name,
                target=target,
                previous=None if request.rollback else left,
                rolled_back_from=left if request.rollback else None,
                evidence=evidence and ("forced: " if request.force else "") + evidence.summary,
                released=alias and alias.previous,
                actor=request.actor or caller.actor,
                time=message.time,
                request_seq=message.seq,
            )
            await self._bus.put(ALIASES, name, alias.model_dump_json().encode(), after=stored.seq if stored else 0)
        if alias.previous:
            await amend(alias.previous, lambda draft: _hold(draft, name, rollback_hold(name)))
        for released in {alias.released, alias.rolled_back_from} - {target}:
            if released:
                await amend(released, lambda draft: _hold(draft, name, None))
        moved = AliasMoved(name=name, previous=alias.previous or alias.rolled_back_from, actor=alias.actor)
        return await amend(target, lambda draft: _announce(draft, moved, message.seq))

    async def _evidence(self, request: AliasRequested, target: str, alias: Alias | None) -> Evidence | None:
        """A rollback is never held up."""
        if alias is None or alias.target == target or request.rollback:
            return None
        candidate, present = await self._ledger.read(target), await self._ledger.read(alias.target)
        return await weigh(self._bus, candidate, present) if candidate and present else None


def _take(
    draft: Draft, request: AliasRequested, caller: Caller, alias: _StoredAlias | None, found: Evidence | None, seq: int
) -> None:
    state, evidence = draft.state, None if request.force else found
    refusal = _refusal(state, request, caller, alias) or _objection(request.name, evidence)
    awaits_score = bool(evidence and evidence.is_under_way)
    moves_now = not refusal and state.status == "deployed" and not (alias and alias.target == state.id)
    if moves_now and not awaits_score and not state.has_heard(seq):
        _hold(draft, request.name, alias_hold(request.name))
    elif not draft.is_first_delivery(seq):
        return
    elif refusal:
        if request.actor and request.rollback:  # Only the request that follows a redeploy ends the wait for it.
            state.rollbacks.pop(request.name, None)
        draft.refuse("alias", *refusal)
    elif alias and awaits_score:
        state.promotions[alias.name] = DeferredMove(expected=alias.target, actor=request.actor or caller.actor)
    elif alias and state.status == "inactive":
        state.rollbacks[alias.name] = DeferredMove(expected=alias.target, actor=request.actor or caller.actor)
        reason = f"the alias {alias.name} is being rolled back"
        operate(draft, ActionRequested(action="redeploy", reason=reason), caller)


def _refusal(state: State, request: AliasRequested, caller: Caller, alias: _StoredAlias | None) -> Refusal | None:
    name, current = request.name, alias and alias.target
    if caller.role != "admin":
        return "forbidden", "only an admin may move an alias"
    if not is_name(name):
        return "invalid_alias", "an alias is up to 63 lower-case letters, digits, - and _, and starts with neither sign"
    if is_id(name):
        return "invalid_alias", f"{name} looks like an id, so it cannot be an alias"
    if request.expected is not None and current != request.expected:
        return "unexpected_target", f"{name} points at {current or 'nothing'}, not at {request.expected[:80]}"
    if request.rollback and (reason := _why_no_rollback(name, alias, state.id)):
        return "no_previous_target", reason
    can_be_redeployed = request.rollback and state.status == "inactive"
    if state.removal == "teardown" or not (state.status == "deployed" or can_be_redeployed):
        standing = "being torn down" if state.removal == "teardown" else state.status
        return "conflict", f"an alias can point only at a deployed model, and {state.id} is {standing}"
    if len(state.holds) >= MAX_HOLDS and not {alias_hold(name), rollback_hold(name)} & {*state.holds}:
        return "conflict", f"{state.id} is at the limit of {MAX_HOLDS} aliases"
    return None


def _objection(name: str, evidence: Evidence | None) -> Refusal | None:
    if evidence is None or evidence.objection is None:
        return None
    return evidence.objection, f"{name} has not moved: {evidence.summary}. To move it anyway, use force"


def _why_no_rollback(name: str, alias: _StoredAlias | None, target: str) -> str | None:
    if alias and (alias.rolled_back_from or alias.may_have_been_rolled_back):
        left = alias.rolled_back_from or alias.previous
        return f"{name} was already rolled back, from {left} to {alias.target}; to move it again, use alias set"
    if alias is None or alias.previous is None:
        return f"{name} has only ever pointed at {alias.target if alias else 'nothing'}"
    return None if alias.previous == target else f"{name} would roll back to {alias.previous}, not to {target}"


def _hold(draft: Draft, name: str, kept: str | None) -> None:
    for hold in (alias_hold(name), rollback_hold(name)):
        draft.hold(hold, hold == kept)


def _announce(draft: Draft, moved: AliasMoved, request_seq: int) -> None:
    if draft.is_first_delivery(request_seq):
        draft.state.rollbacks.pop(moved.name, None)
        draft.events.append(moved)
