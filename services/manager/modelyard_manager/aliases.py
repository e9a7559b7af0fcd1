"""Changes aliases. Requests are handled one at a time, and an unfinished one is delivered again before the next.

A model is held before the alias sends it anything, and released after, so no deactivation can slip in between.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial

from modelyard._bus.connection import Bus, Raced
from modelyard._bus.envelope import EVENT_TYPES, Caller, Message
from modelyard._bus.topology import ALIASES
from modelyard._domain.actions import Refusal
from modelyard._domain.events import ActionRequested, AliasMoved, AliasRemoved, AliasRequested, Event
from modelyard._domain.record import alias_hold, canary_hold, rollback_hold
from modelyard_manager import core
from modelyard_manager.alias_changes import Change
from modelyard_manager.alias_rules import is_fulfilled, objection_of, refusal_of, refusal_of_removal
from modelyard_manager.ledger import Ledger
from modelyard_manager.lifecycle import Draft
from modelyard_manager.promotion import Evidence, weigh
from modelyard_manager.requests import operate
from modelyard_manager.state import Decision, DeferredMove, Policy
from modelyard_manager.stored_alias import RolloutNews, StoredAlias, read_alias, write_alias


class Aliases:
    def __init__(self, bus: Bus, ledger: Ledger, policy: Policy) -> None:
        self._bus = bus
        self._ledger = ledger
        self._policy = policy

    async def handle(self, message: Message, request: AliasRequested, caller: Caller) -> Decision | None:
        while True:
            with suppress(Raced):  # With a rollout's figures, which are written at any time.
                return await (self._remove if request.remove else self._change)(message, request, caller)

    async def _change(self, message: Message, request: AliasRequested, caller: Caller) -> Decision | None:
        target = message.submission_id
        alias, revision = await read_alias(self._bus, request.name)
        if alias is None or alias.request_seq != message.seq:
            evidence = await self._evidence(request, target, alias)
            summary = evidence and ("forced: " if request.force else "") + evidence.summary
            change = Change(request, target, request.actor or caller.actor, message.time, message.seq, summary)
            taken = await self._amend(target, message.time, lambda draft: _take(draft, change, caller, alias, evidence))
            if taken is None:
                return None
            if not taken.state.has_heard(message.seq):
                alias = change.applied_to(alias)
            elif alias and alias.canary and not taken.refusal and _overrules_canary(request, target, alias):
                alias = change.without_canary(alias, f"{change.actor} chose {target}")
            else:  # A request that counts as heard is over: it was refused, changed nothing, or waits for its target.
                return taken
            if alias.canary:
                states = [await self._ledger.read(side) for side in (alias.target, alias.canary.target)]
                alias.restarts = {state.id: state.restarts for state in states if state}
            await write_alias(self._bus, alias, revision)
        return await self._carry_out(alias, target, message)

    async def _carry_out(self, alias: StoredAlias, target: str, message: Message) -> Decision | None:
        name, now = alias.name, message.time
        events = [_event(news) for news in alias.news if news.rollout.status == "running"]
        if alias.has_moved:
            if alias.previous:
                await self._amend(alias.previous, now, lambda draft: _hold(draft, name, rollback_hold(name)))
            for released in {alias.released, alias.rolled_back_from} - {target}:
                if released:
                    await self._amend(released, now, lambda draft: _hold(draft, name, None))
            events.append(AliasMoved(name=name, previous=alias.previous or alias.rolled_back_from, actor=alias.actor))
        await self._release_canary(alias, now)
        return await self._amend(target, now, lambda draft: _announce(draft, events, message.seq))

    async def _release_canary(self, alias: StoredAlias, now: datetime) -> None:
        for news in alias.news:
            if news.rollout.status != "running":
                await self._amend(news.rollout.target, now, partial(_announce_end, news))

    async def _remove(self, message: Message, request: AliasRequested, caller: Caller) -> Decision | None:
        """The submission in the subject must be the alias's target."""
        name, target, now = request.name, message.submission_id, message.time
        if (state := await self._ledger.read(target)) is None:
            return None
        alias, revision = await read_alias(self._bus, name)
        refusal = refusal_of_removal(name, state, caller, alias)
        if alias and not refusal and not state.has_heard(message.seq):
            if alias.canary:
                change = Change(request, target, caller.actor, now, message.seq)
                await write_alias(
                    self._bus, change.without_canary(alias, f"{caller.actor} removed the alias"), revision
                )
                return await self._remove(message, request, caller)
            await self._release_canary(alias, now)
            if alias.previous:
                await self._amend(alias.previous, now, lambda draft: draft.hold(rollback_hold(name), False))
            await self._bus.put(ALIASES, name, b"", after=revision)
        removed = AliasRemoved(name=name, actor=caller.actor)
        return await self._amend(target, now, lambda draft: _conclude_removal(draft, removed, refusal, message.seq))

    async def _amend(self, submission_id: str, now: datetime, change: Callable[[Draft], None]) -> Decision | None:
        return await self._ledger.apply(submission_id, lambda state: core.amend(state, now, self._policy, change))

    async def _evidence(self, request: AliasRequested, target: str, alias: StoredAlias | None) -> Evidence | None:
        """A rollback is never held up, and a canary that is promoted was weighed when it began."""
        if (
            alias is None
            or alias.target == target
            or request.rollback
            or not (request.is_move or request.starts_canary)
        ):
            return None
        candidate, present = await self._ledger.read(target), await self._ledger.read(alias.target)
        return await weigh(self._bus, candidate, present) if candidate and present else None


def _take(draft: Draft, change: Change, caller: Caller, alias: StoredAlias | None, found: Evidence | None) -> None:
    state, request = draft.state, change.request
    evidence = None if request.force else found
    refusal = refusal_of(request, state, caller, alias) or objection_of(request, evidence)
    awaits_score = bool(evidence and evidence.is_under_way)
    awaits_redeploy = request.rollback and state.status == "inactive"
    is_due = not (refusal or awaits_score or awaits_redeploy or is_fulfilled(request, state.id, alias))
    if is_due and not state.has_heard(change.seq):
        if request.starts_canary:
            draft.hold(canary_hold(request.name))
        elif request.is_move or change.is_promotion(alias):
            _hold(draft, request.name, alias_hold(request.name))
    elif not draft.is_first_delivery(change.seq):
        return
    elif refusal:
        if request.actor and request.rollback:  # Only the request that follows a redeploy ends the wait for it.
            state.rollbacks.pop(request.name, None)
        draft.refuse("alias", *refusal)
    elif alias and awaits_score:
        state.promotions[alias.name] = DeferredMove(
            expected=alias.target, actor=change.actor, percent=request.percent, rollout=request.rollout
        )
    elif alias and awaits_redeploy:
        state.rollbacks[alias.name] = DeferredMove(expected=alias.target, actor=change.actor)
        reason = f"the alias {alias.name} is being rolled back"
        operate(draft, ActionRequested(action="redeploy", reason=reason), caller)


def _overrules_canary(request: AliasRequested, target: str, alias: StoredAlias) -> bool:
    """A move by hand that leaves the alias where it is, for good or until a redeploy."""
    return request.rollback or (request.is_move and alias.target == target)


def _hold(draft: Draft, name: str, kept: str | None) -> None:
    for hold in (alias_hold(name), rollback_hold(name)):
        draft.hold(hold, hold == kept)


def _event(news: RolloutNews) -> Event:
    return EVENT_TYPES[f"rollout.{news.verb}"].model_validate(dict(news.rollout))


def _announce(draft: Draft, events: list[Event], request_seq: int) -> None:
    if draft.is_first_delivery(request_seq):
        for event in events:
            if isinstance(event, AliasMoved):
                draft.state.rollbacks.pop(event.name, None)
        draft.events += events


def _announce_end(news: RolloutNews, draft: Draft) -> None:
    """The hold goes with the event, so that is sent once."""
    if (hold := canary_hold(news.rollout.name)) in draft.state.holds:
        draft.hold(hold, False)
        draft.events.append(_event(news))


def _conclude_removal(draft: Draft, removed: AliasRemoved, refusal: Refusal | None, request_seq: int) -> None:
    if not draft.is_first_delivery(request_seq):
        return
    if refusal:
        draft.refuse("alias", *refusal)
    else:
        draft.hold(alias_hold(removed.name), False)
        draft.events.append(removed)
