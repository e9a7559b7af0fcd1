"""What an alias becomes by a request that was not refused. Pure."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from modelyard._domain.events import AliasRequested
from modelyard._domain.rollout import Canary, Figures, Rollout
from modelyard_manager.stored_alias import RolloutNews, StoredAlias


@dataclass(frozen=True)
class Change:
    request: AliasRequested
    # The submission in the request's subject.
    target: str
    actor: str
    time: datetime
    seq: int
    # What is known of its quality.
    evidence: str | None = None

    def is_promotion(self, alias: StoredAlias | None) -> bool:
        judgement, rollout = self.request.judgement, alias.running if alias else None
        return self.request.promote or bool(
            judgement and judgement.outcome == "passed" and rollout and rollout.is_at_last_step
        )

    def applied_to(self, alias: StoredAlias | None) -> StoredAlias:
        request, rollout = self.request, alias.running if alias else None
        if alias is None or request.is_move or self.is_promotion(alias):
            return self._moved(alias)
        if request.starts_canary:
            return self._with_canary(alias)
        if rollout and rollout.plan and rollout.step and request.judgement and request.judgement.outcome == "passed":
            judged = {"reason": request.judgement.reason, "figures": request.judgement.figures}
            step = {"step": rollout.step + 1, "percent": rollout.plan.steps[rollout.step]}
            return self._at_new_step(alias, rollout.model_copy(update=judged | step), "advanced")
        return self.without_canary(alias, f"aborted by {self.actor}")

    def without_canary(self, alias: StoredAlias, reason: str) -> StoredAlias:
        news = self._ending(alias, "aborted", reason)
        return self._amended(alias, news, canary=None, rollout=news[0].rollout)

    def _moved(self, alias: StoredAlias | None) -> StoredAlias:
        left, rollout = alias and alias.target, alias.running if alias else None
        is_rollback, is_canary = self.request.rollback, bool(rollout and rollout.target == self.target)
        if is_canary:
            news = self._ending(alias, "promoted", f"promoted by {self.actor}")
        else:
            news = self._ending(alias, "aborted", f"{self.actor} moved the alias to {self.target}")
        return StoredAlias(
            name=self.request.name,
            target=self.target,
            previous=None if is_rollback else left,
            rolled_back_from=left if is_rollback else None,
            evidence=self.evidence or (rollout.evidence if rollout and is_canary else None),
            released=alias and alias.previous,
            rollout=news[0].rollout if news else None,
            news=news,
            actor=rollout.actor if rollout and self.request.judgement else self.actor,
            time=self.time,
            request_seq=self.seq,
        )

    def _with_canary(self, alias: StoredAlias) -> StoredAlias:
        plan, present = self.request.rollout, alias.running
        goes_on = present is not None and present.target == self.target
        percent = plan.steps[0] if plan else self.request.percent or 0
        rollout = Rollout(
            id=present.id if present and goes_on else self.seq,
            name=alias.name,
            target=self.target,
            baseline=alias.target,
            percent=percent,
            plan=plan,
            step=1 if plan else None,
            step_id=self.seq,
            step_started=self.time,
            reason=f"{'started' if plan else 'set'} by {self.actor}",
            evidence=self.evidence,
            actor=self.actor,
        )
        ended = [] if goes_on else self._ending(alias, "aborted", f"{self.actor} made {self.target} the canary")
        return self._at_new_step(alias, rollout, "advanced" if goes_on and not plan else "started", *ended)

    def _at_new_step(
        self, alias: StoredAlias, rollout: Rollout, verb: Literal["started", "advanced"], *earlier: RolloutNews
    ) -> StoredAlias:
        """The event has the figures of the step that ended, and the alias those of the one that begins."""
        rollout = rollout.model_copy(update={"step_id": self.seq, "step_started": self.time})
        return self._amended(
            alias,
            [*earlier, RolloutNews(verb=verb, rollout=rollout)],
            canary=Canary(target=rollout.target, percent=rollout.percent),
            rollout=rollout.model_copy(update={"figures": Figures(), "reason": "waiting for traffic"}),
        )

    def _ending(self, alias: StoredAlias | None, how: Literal["promoted", "aborted"], reason: str) -> list[RolloutNews]:
        if alias is None or (rollout := alias.running) is None:
            return []
        end: dict[str, object] = {"status": how, "reason": reason}
        if judgement := self.request.judgement:
            end |= {"reason": judgement.reason, "figures": judgement.figures}
        return [RolloutNews(verb=how, rollout=rollout.model_copy(update=end))]

    def _amended(self, alias: StoredAlias, news: list[RolloutNews], **changes: object) -> StoredAlias:
        return alias.model_copy(update={**changes, "news": news, "has_moved": False, "request_seq": self.seq})
