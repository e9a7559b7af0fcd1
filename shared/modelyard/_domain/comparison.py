"""Two models' replies to one suite, compared row by row."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from pydantic import BaseModel, Field

from modelyard._domain.record import Record
from modelyard._domain.replies import GradedReply
from modelyard._domain.statistics import PairedDifference
from modelyard._domain.verdicts import QualityVerdict

# The codes with which an alias refuses to move.
WORSE_MODEL = "quality_regression"
UNSCORED_MODEL = "quality_unknown"


class Comparison(BaseModel):
    """A model against a baseline, on the rows that both have answered. `difference` is its score minus the other's."""

    model: str
    baseline: str
    suite: str
    samples: int
    score: float
    baseline_score: float
    difference: float
    difference_interval: list[float]
    wins: int
    losses: int
    is_worse: bool = Field(description="The whole interval lies below 0")
    summary: str
    categories: dict[str, float]
    baseline_categories: dict[str, float]
    worse: list[GradedReply] = Field(description="The rows that got worse, worst first, if the key may read them")


def row_scores(replies: Sequence[GradedReply]) -> list[float | None]:
    """None for a row that the model could not take."""
    return [None if reply.error else reply.score for reply in replies]


def pair_up(own: Sequence[float | None], theirs: Sequence[float | None]) -> tuple[list[float], list[float]]:
    """A row that the baseline could not take is left out: as a win, it would hide a loss on the others."""
    pairs = [(mine or 0.0, other) for mine, other in zip(own, theirs, strict=False) if other is not None]
    return [mine for mine, _ in pairs], [other for _, other in pairs]


def compare_replies(
    model: str, own: Sequence[GradedReply], baseline: str, theirs: Sequence[GradedReply], suite: str
) -> Comparison | None:
    own, theirs = own[: len(theirs)], theirs[: len(own)]
    scores, baseline_scores = pair_up(row_scores(own), row_scores(theirs))
    if not scores:
        return None
    paired = PairedDifference.of(scores, baseline_scores)
    return Comparison(
        model=model,
        baseline=baseline,
        suite=suite,
        samples=paired.rows,
        score=fmean(scores),
        baseline_score=fmean(baseline_scores),
        difference=paired.mean,
        difference_interval=list(paired.interval()),
        wins=paired.wins,
        losses=paired.losses,
        is_worse=paired.shows_a_loss,
        summary=describe_difference(model, scores, baseline, baseline_scores, suite),
        categories=category_scores(own),
        baseline_categories=category_scores(theirs),
        worse=worst_first(own, theirs)[: paired.losses],
    )


def describe_difference(model: str, own: Sequence[float], baseline: str, theirs: Sequence[float], suite: str) -> str:
    paired = PairedDifference.of(own, theirs)
    low, high = paired.interval()
    return (
        f"on {paired.rows} rows of {suite}, {model} scores {fmean(own):.3f} and {baseline} "
        f"{fmean(theirs):.3f}: {paired.losses} got worse and {paired.wins} better, "
        f"a difference of {paired.mean:+.3f} (95% interval {low:+.2f} to {high:+.2f})"
    )


def worst_first(own: Sequence[GradedReply], theirs: Sequence[GradedReply] = ()) -> list[GradedReply]:
    """By how much each row lost against the baseline's, which it then holds, and else by its score."""
    paired = [
        reply.model_copy(
            update={"baseline_reply": f"(no reply: {other.error})"}
            if other.error
            else {"baseline_reply": other.reply, "baseline_score": other.score}
        )
        for reply, other in zip(own, theirs, strict=False)
    ]

    def badness(reply: GradedReply) -> tuple[float, float]:
        return 0 if reply.baseline_score is None else reply.score - reply.baseline_score, reply.score

    return sorted([*paired, *own[len(paired) :]], key=badness)


def category_scores(replies: Iterable[GradedReply]) -> dict[str, float]:
    scores = defaultdict(list)
    for reply in replies:
        scores[reply.category].append(reply.score)
    return {category: round(fmean(each), 4) for category, each in sorted(scores.items())}


def suites_to_compare_on(*records: Record) -> list[str]:
    """Each model has answered its own suite, perhaps the other's as its baseline, and a sample of the built-in one."""
    found = [record.verdicts.get(QualityVerdict.verdict_name) for record in records]
    verdicts = [verdict for verdict in found if isinstance(verdict, QualityVerdict)]
    suites = [
        *(verdict.graded_as or verdict.suite for verdict in verdicts),
        *(verdict.also_answered for verdict in verdicts),
    ]
    return list(dict.fromkeys(filter(None, suites)))
