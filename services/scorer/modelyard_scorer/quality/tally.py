"""What the graded replies so far say: whether more are needed, and the verdict."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from modelyard._domain.comparison import category_scores, pair_up, row_scores
from modelyard._domain.record import SUSPECT_BITS_PER_BYTE, is_poor_on_prose
from modelyard._domain.replies import GradedReply
from modelyard._domain.statistics import PairedDifference, interval
from modelyard._domain.submission import Gates
from modelyard._domain.suite import Suite
from modelyard._domain.verdicts import Outcome, QualityVerdict
from modelyard_scorer.quality.grading import NO_JUDGEMENT

# What a model that is poor on plain prose must score, unless `min_quality` says otherwise.
SUSPECT_MINIMUM = 0.25
# So strict that hundreds of looks together still rarely give another outcome than the whole suite would.
_EARLY_Z = 4.0
# The share of rows that a baseline or a judge may refuse, as too long for instance, and still be of use.
_MOST_UNPAIRED = 0.1
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Rules:
    gates: Gates
    # No score rests on fewer rows, and stopping early must save more.
    sample: int
    # The baseline's id or name, and the alias by which it was named.
    baseline: str | None = None
    alias: str | None = None
    bits_per_byte: float | None = None
    judge: str | None = None
    # Nobody named a suite or a baseline, so only a gate can need more than the sample.
    is_sampled: bool = False

    @property
    def is_suspect(self) -> bool:
        return is_poor_on_prose(self.bits_per_byte)

    @property
    def minimum(self) -> float | None:
        return SUSPECT_MINIMUM if self.is_suspect and self.gates.min_quality is None else self.gates.min_quality

    @property
    def is_a_gate(self) -> bool:
        return self.minimum is not None or self.gates.max_regression is not None


@dataclass
class Tally:
    suite: Suite
    rules: Rules
    own: Sequence[GradedReply]
    # These end where the baseline went down, and `outage` then says why.
    theirs: Sequence[GradedReply] = ()
    outage: str | None = None

    @cached_property
    def unjudged(self) -> int:
        return sum(
            any(reply.error == NO_JUDGEMENT for reply in (own, *self.theirs[row : row + 1]))
            for row, own in enumerate(self.own)
        )

    @property
    def judge_fault(self) -> str | None:
        fault = f"the judge {self.rules.judge} gave no judgement on {self.unjudged} of {len(self.own)} rows"
        return fault if self.unjudged > _MOST_UNPAIRED * len(self.own) else None

    @cached_property
    def unpaired(self) -> int:
        return sum(reply.error not in (None, NO_JUDGEMENT) for reply in self.theirs)

    @property
    def baseline_fault(self) -> str | None:
        refused = f"it refused {self.unpaired} of {len(self.theirs)} rows, and the replies hold its errors"
        return self.outage or (refused if self.unpaired > _MOST_UNPAIRED * len(self.theirs) else None)

    @cached_property
    def paired_scores(self) -> tuple[list[float], list[float]]:
        return pair_up(row_scores(self.own), row_scores(self.theirs))

    @cached_property
    def total(self) -> float:
        return math.fsum(reply.score for reply in self.own)

    @cached_property
    def paired(self) -> PairedDifference | None:
        if not self.theirs or self.baseline_fault or not self.paired_scores[0]:
            return None
        return PairedDifference.of(*self.paired_scores)

    @property
    def rows_left(self) -> int:
        return len(self.suite.rows) - len(self.own)

    @property
    def is_settled(self) -> bool:
        rules = self.rules
        if len(self.own) < rules.sample or not rules.is_a_gate:
            return rules.is_sampled and len(self.own) >= rules.sample
        outcomes = [outcome for outcome, _ in self._findings()]
        # Past a minimum, the rest of the rows are still the evidence for moving an alias.
        may_pass = rules.is_sampled or rules.gates.max_regression is not None
        is_decided = "failed" in outcomes or (None not in outcomes and (may_pass or "inconclusive" in outcomes))
        return is_decided and self.rows_left > rules.sample

    def _findings(self) -> Iterator[tuple[Outcome | None, str]]:
        """An outcome of None is still open."""
        if self.judge_fault:  # The scores would blame the model.
            yield "inconclusive", self.judge_fault
            return
        if self.rules.minimum is not None:
            yield self._against_minimum(self.rules.minimum)
        if self.baseline_fault:
            yield "inconclusive", f"the baseline {self.rules.baseline} cannot answer: {self.baseline_fault}"
        elif self.paired and self.rules.gates.max_regression is not None:
            yield self._against_baseline(self.paired, self.rules.gates.max_regression)
        if not self.rules.is_a_gate and all(reply.error for reply in self.own):
            yield "inconclusive", "the model refused every row, and the replies hold its errors"

    def _against_minimum(self, minimum: float) -> tuple[Outcome | None, str]:
        """By the whole suite, so it is settled only once the rows that are left cannot change it."""
        needed = minimum * len(self.suite.rows) - _ROUNDING
        if self.total + self.rows_left >= needed:
            return "passed" if self.total >= needed else None, ""
        scores = f"it scores {self.total / len(self.own):.3f} on {self.suite.version}"
        if self.rules.gates.min_quality is not None:
            return "failed", f"{scores}, under the minimum of {minimum:g}"
        return "failed", (
            f"the model looks broken: it needs {self.rules.bits_per_byte:.2f} bits a byte on plain prose, over the "
            f"{SUSPECT_BITS_PER_BYTE:g} of a working model, and {scores}, under {minimum:g}. If that is as intended, "
            "set gates.min_quality"
        )

    def _against_baseline(self, paired: PairedDifference, allowed: float) -> tuple[Outcome | None, str]:
        is_within = -paired.mean <= allowed + _ROUNDING
        early_low, early_high = paired.interval(_EARLY_Z)
        if self.rows_left and early_low < -allowed <= early_high:
            return None, ""
        if is_within:
            return "passed", ""
        low, high = self._interval(paired)
        loss = (
            f"it loses {-paired.mean:.3f} against {self.rules.baseline} on {self.suite.version}, beyond the allowed "
            f"{allowed:g}: {paired.losses} rows got worse and {paired.wins} better "
            f"(95% interval {low:+.2f} to {high:+.2f})"
        )
        if paired.shows_a_loss:
            return "failed", loss
        return (
            "inconclusive",
            f"{loss}. That may be chance; about {paired.rows_to_show_a_loss():,} more rows would tell",
        )

    def _interval(self, paired: PairedDifference) -> tuple[float, float]:
        """Stopping early favours a lucky moment, so only the interval that allowed it is sound then."""
        return paired.interval(_EARLY_Z) if self.rows_left else paired.interval()

    def verdict(self) -> QualityVerdict:
        findings, score = list(self._findings()), self.total / len(self.own)
        outcomes = {outcome for outcome, _ in findings}
        by_rank: tuple[Outcome, ...] = ("failed", "inconclusive", "passed")
        outcome: Outcome = next((each for each in by_rank if each in outcomes), "measured")
        stopped = f"stopped after {len(self.own)} of {len(self.suite.rows)} rows, as the outcome was settled"
        return QualityVerdict(
            outcome=outcome,
            reason=". Also, ".join(reason for each, reason in findings if each == outcome and reason) or None,
            score=score,
            interval=list(interval(self.total, len(self.own))),
            samples=len(self.own),
            suite=self.suite.version,
            suite_size=len(self.suite.rows),
            categories=category_scores(self.own),
            broken=self.rules.is_suspect and score < SUSPECT_MINIMUM,
            notes=[stopped] if self.rows_left and self.rules.is_a_gate else [],
            warnings=list(self._warnings()),
            judge=self.rules.judge,
            **self._comparison(outcome),
        )

    def _warnings(self) -> Iterator[str]:
        """They quote no error, which may repeat a private prompt."""
        if self.unjudged:
            yield f"the judge gave no judgement on {self.unjudged} of the rows"
        if refused := sum(reply.error not in (None, NO_JUDGEMENT) for reply in self.own):
            yield f"the model could not take {refused} of the rows, which score 0"
        if self.unpaired and not self.baseline_fault:
            yield f"the baseline could not take {self.unpaired} of the rows, which are left out of the comparison"

    def _comparison(self, outcome: Outcome) -> dict[str, Any]:
        baseline: dict[str, Any] = {"model": self.rules.baseline, "alias": self.rules.alias}
        if not (paired := self.paired):
            return {"baseline": baseline | {"score": None, "categories": {}}} if self.rules.baseline else {}
        score = math.fsum(self.paired_scores[1]) / paired.rows
        return {
            "baseline": baseline | {"score": score, "categories": category_scores(self.theirs)},
            "difference": paired.mean,
            "difference_interval": list(self._interval(paired)),
            "wins": paired.wins,
            "losses": paired.losses,
        } | ({"rows_needed": paired.rows_to_show_a_loss()} if outcome == "inconclusive" and paired.mean < 0 else {})
