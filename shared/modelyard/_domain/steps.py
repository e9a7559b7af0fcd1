"""Models in the order of their training steps, as the labels `run` and `step` give them."""

from collections.abc import Iterable

from pydantic import BaseModel

from modelyard._domain.record import Record, Status
from modelyard._domain.verdicts import QualityVerdict

RUN_LABEL, STEP_LABEL = "run", "step"


class Step(BaseModel):
    id: str
    run: str | None
    step: int | None
    status: Status
    score: float | None = None
    interval: list[float] = []
    # What it was scored on. Scores compare only where this is the same.
    basis: str | None = None


def by_step(records: Iterable[Record]) -> list[Step]:
    """Run by run. Those without a step come last."""
    return sorted(map(_step, records), key=lambda each: (each.step is None, each.run or "", each.step, each.id))


def _step(record: Record) -> Step:
    labels, verdict = record.submission.labels, record.verdicts.get(QualityVerdict.verdict_name)
    number = labels.get(STEP_LABEL, "")
    is_a_step = number.isdecimal() and len(number) < 16
    step = Step(id=record.id, run=labels.get(RUN_LABEL), step=int(number) if is_a_step else None, status=record.status)
    if isinstance(verdict, QualityVerdict) and verdict.score is not None:
        judge = f", judged by {verdict.get('judge')}" if verdict.get("judge") else ""
        step.score, step.interval = verdict.score, verdict.interval
        step.basis = f"{verdict.samples} rows of {verdict.suite}{judge}"
    return step
