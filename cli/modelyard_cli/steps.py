"""The models with a label, as a table that plots their quality against the training step."""

from collections.abc import Sequence

from modelyard._domain.steps import Step

_PLOT_COLUMNS = 41


def cells(steps: Sequence[Step]) -> list[list[str]]:
    """The header, and then the rows."""
    ends = [end for step in steps if step.score is not None for end in (step.score, *step.interval)]
    low, high = min(ends, default=0), max(ends, default=1)
    columns = {
        "ID": [step.id for step in steps],
        "RUN": [step.run or "-" for step in steps],
        "STEP": ["-" if step.step is None else str(step.step) for step in steps],
        "STATUS": [step.status for step in steps],
        "QUALITY": ["-" if step.score is None else f"{step.score:.3f}" for step in steps],
        f"FROM {low:.2f} TO {high:.2f}": [_bar(step, low, high) for step in steps],
        "SCORED ON": [step.basis or "-" for step in steps],
    }
    if len({step.run for step in steps}) == 1:
        del columns["RUN"]
    if len(_bases(steps)) < 2:
        del columns["SCORED ON"]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def conclusion(steps: Sequence[Step]) -> str:
    if not (bases := _bases(steps)):
        return "None has a quality score yet."
    if len(bases) > 1:
        return "They were not all scored in the same way, and only scores on the same rows compare."
    top = max(step.score or 0 for step in steps)
    best, *tied = (step for step in steps if step.score == top)
    verb = f"and {len(tied)} more share" if tied else "has"
    return f"{best.id} {verb} the best score on {best.basis}. Bars are 95% intervals."


def _bases(steps: Sequence[Step]) -> set[str]:
    return {step.basis for step in steps if step.basis}


def _bar(step: Step, low: float, high: float) -> str:
    if step.score is None:
        return ""
    score, *ends = (round((x - low) / (high - low or 1) * (_PLOT_COLUMNS - 1)) for x in (step.score, *step.interval))
    left, right = ends or (score, score)
    return "".join("o" if at == score else "-" if left <= at <= right else "." for at in range(_PLOT_COLUMNS))
