"""Turns each message that the manager hears into a decision, and answers whoever waits for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog
from nats.aio.msg import Msg

from modelyard._bus import topology
from modelyard._bus.connection import Bus
from modelyard._bus.delivery import Later
from modelyard._bus.envelope import DECISION_HEADER, Answer, Caller, Message, decode
from modelyard._bus.quality import forget_row_scores
from modelyard._domain.actions import Refusal
from modelyard._domain.errors import InvalidInput, Unavailable
from modelyard._domain.events import ActionRejected, ActionRequested, AliasRequested, Event, StageStarted
from modelyard._domain.names import is_id, is_name
from modelyard._domain.record import utc_now
from modelyard_manager import calibration, core, references
from modelyard_manager.admission import Admission
from modelyard_manager.aliases import Aliases
from modelyard_manager.ledger import Ledger, Timer
from modelyard_manager.quotas import Quotas
from modelyard_manager.settings import ManagerSettings
from modelyard_manager.state import Decision, Policy, State
from modelyard_manager.uptime import Uptime

log = structlog.get_logger()

_LONGEST_NAP = 3600.0
# Nothing waits for the news that a stage has started, so a brief stage's start is stored with its result.
_START_LINGERS = 0.1


class Manager:
    def __init__(self, bus: Bus, settings: ManagerSettings) -> None:
        self.bus = bus
        self.max_attempts = settings.max_attempts
        self.uptime = Uptime()
        self.policy = Policy(settings.stage_deadlines, settings.grace_seconds, self.uptime.downtime, settings.judge)
        self.ledger = Ledger(bus)
        self.quotas = Quotas(bus, self.ledger, settings.developer_quota)
        self.admission = Admission(bus, self.ledger, self.quotas, self.policy, settings)
        self.aliases = Aliases(bus, self.ledger, self.policy)

    async def on_submission(self, delivery: Msg) -> None:
        caller, metadata = Caller.of(delivery.headers or {}), delivery.metadata
        seq = metadata.sequence.stream
        answer = await self.admission.earlier_rejection(seq) if metadata.num_delivered > 1 else None
        try:
            with self._bounded(delivery):
                answer = answer or await self.admission.admit(delivery.data, caller, seq, metadata.timestamp)
        except InvalidInput as error:
            answer = await self.admission.reject(error, delivery.data, caller, seq)
        await calibration.erase_if_private(self.bus, seq, delivery.data)
        await self._answer(caller, answer)

    async def on_timer(self, delivery: Msg) -> None:
        now = utc_now()
        if (early := (Timer.model_validate_json(delivery.data).due - now).total_seconds()) > 0:
            raise Later(min(early + 0.01, _LONGEST_NAP))
        await self._apply(delivery.subject.partition(".")[2], lambda state: core.tick(state, now, self.policy))

    async def on_event(self, delivery: Msg) -> None:
        is_own = DECISION_HEADER in (delivery.headers or {})
        if not is_own and not delivery.subject.startswith("modelyard.alias.requested."):
            await self.hear(delivery)

    async def hear(self, delivery: Msg) -> None:
        caller, metadata = Caller.of(delivery.headers or {}), delivery.metadata
        submission_id = delivery.subject.rpartition(".")[2]
        try:
            with self._bounded(delivery):
                message = decode(delivery.subject, delivery.data, metadata.sequence.stream, metadata.timestamp)
                if message is None:
                    return
                decision = await self._decide(message, caller) if is_id(submission_id) else None
        except InvalidInput as error:
            await self._reject(delivery, caller, (error.code, error.message))
            raise
        if decision is None:
            await self._reject(delivery, caller, ("not_found", f"there is no submission {submission_id}"))
        else:
            await self._answer(caller, _answer_of(submission_id, decision.refusal))

    @contextmanager
    def _bounded(self, delivery: Msg) -> Iterator[None]:
        """Rejects a request that keeps breaking the manager. A worker's report is kept, as nobody would resend it."""
        try:
            yield
        except (InvalidInput, Unavailable):
            raise
        except Exception as error:
            if delivery.subject.split(".")[2] != "requested" or delivery.metadata.num_delivered < self.max_attempts:
                raise
            log.exception("gave up on a request", subject=delivery.subject)
            reason = f"the manager failed on it with {type(error).__name__}; its log has the details"
            raise InvalidInput(reason, code="internal_error") from error

    async def _decide(self, message: Message, caller: Caller) -> Decision | None:
        if isinstance(message.event, AliasRequested):
            return await self.aliases.handle(message, message.event, caller)
        veto = await self._over_quota(message, caller) if _adds_an_active_model(message.event, caller) else None
        linger = _START_LINGERS if isinstance(message.event, StageStarted) else 0
        return await self._apply(
            message.submission_id, lambda state: core.decide(state, message, caller, self.policy, veto), linger
        )

    async def _apply(
        self, submission_id: str, decide: Callable[[State], Decision], linger: float = 0
    ) -> Decision | None:
        if decision := await self.ledger.apply(submission_id, decide, linger):
            await references.update_holds(self.ledger, self.policy, decision.state)
            if decision.state.status == "torndown":
                await forget_row_scores(self.bus, submission_id)
        return decision

    async def _over_quota(self, message: Message, caller: Caller) -> Refusal | None:
        state = await self.ledger.read(message.submission_id)
        if state is None or core.decide(state, message, caller, self.policy).refusal:
            return None
        return await self.quotas.reserve(state.owner, state.id, state.version)

    async def _reject(self, delivery: Msg, caller: Caller, refusal: Refusal) -> None:
        """For a request that cannot be read or names no submission, and so leads to no decision."""
        _, noun, verb, submission_id = delivery.subject.split(".")
        if noun == "verdict" or verb == "requested":
            action = "evaluation" if noun == "verdict" else noun
            event = ActionRejected.model_validate({"action": action, "code": refusal[0], "reason": refusal[1]})
            message_id = f"rejected-{delivery.metadata.sequence.stream}"
            await self.bus.publish(Message(submission_id, event), message_id, {DECISION_HEADER: "0"})
        await self._answer(caller, _answer_of(submission_id, refusal))

    async def _answer(self, caller: Caller, answer: Answer) -> None:
        if caller.answer_to and is_name(caller.answer_to):
            await self.bus.tell(topology.answer_subject(caller.answer_to), answer.model_dump_json().encode())


def _adds_an_active_model(event: Event, caller: Caller) -> bool:
    return caller.role != "admin" and isinstance(event, ActionRequested) and event.action in ("retry", "redeploy")


def _answer_of(submission_id: str, refusal: Refusal | None) -> Answer:
    code, *reasons = refusal or (None,)
    return Answer(submission_id=submission_id, code=code, reasons=reasons)
