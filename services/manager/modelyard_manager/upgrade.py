"""Brings what the first release stored up to date, once."""

from functools import partial

from modelyard._bus.connection import Bus
from modelyard._bus.envelope import SUBMIT_SUBJECT, Caller
from modelyard._bus.topology import CLAIMS, DECISIONS, EVENTS, SUBMISSIONS_CONSUMER
from modelyard._domain.record import utc_now
from modelyard_manager import calibration, core
from modelyard_manager.ledger import Ledger
from modelyard_manager.lifecycle import Draft
from modelyard_manager.state import Policy

_DONE = "modelyard-claim.upgrade.holds"


async def upgrade(bus: Bus, ledger: Ledger, policy: Policy) -> None:
    """Safe to repeat, and to run in several replicas at once."""
    if await bus.last(CLAIMS, _DONE):
        return
    callers = {Caller.of(request.headers) async for request in bus.all_of(EVENTS, SUBMIT_SUBJECT)}
    admins = {caller.actor for caller in callers if caller.role == "admin"}
    admins -= {caller.actor for caller in callers if caller.role != "admin"}

    def bring_up_to_date(draft: Draft) -> None:
        state = draft.state
        state.by_admin |= state.owner in admins
        if state.evaluating_since and state.own_verdicts_awaited and not state.has_called_gates:
            draft.call_gates()

    # Any decision also starts the grace period, trims the history, and drops the text of what is torn down.
    decide = partial(core.amend, now=utc_now(), policy=policy, change=bring_up_to_date)
    async for stored in bus.all_of(DECISIONS, DECISIONS.subjects[0]):
        await ledger.apply(stored.subject.partition(".")[2], decide)
    answered = (await bus.consumer_info(SUBMISSIONS_CONSUMER)).ack_floor
    async for request in bus.all_of(EVENTS, SUBMIT_SUBJECT):
        if answered and request.seq <= answered.stream_seq:
            await calibration.erase_if_private(bus, request.seq, request.data)
    await bus.append(_DONE, b"1")
