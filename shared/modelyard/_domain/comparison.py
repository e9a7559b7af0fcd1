"""Two models' replies to one suite, compared row by row."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from pydantic import BaseModel, Field

from modelyard._domain.record import Record
from modelyard._domain.replies import GradedReply
from modelyard._domain.statistics import PairedDifference
from modelyard._domain.verdicts import QualityVerdict

# The code with which an alias refuses to move.
WORSE_MODEL = "quality_regression"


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


def compare_replies(
    model: str, own: Sequence[GradedReply], baseline: str, theirs: Sequence[GradedReply], suite: str
) -> Comparison:
    own, theirs = own[: len(theirs)], theirs[: len(own)]
    scores, baseline_scores = ([reply.score for reply in replies] for replies in (own, theirs))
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
        f"on {paired.rows} rows of {suite}, {model} scores {fmean(own[: paired.rows]):.3f} and {baseline} "
        f"{fmean(theirs[: paired.rows]):.3f}: {paired.losses} got worse and {paired.wins} better, "
        f"a difference of {paired.mean:+.3f} (95% interval {low:+.2f} to {high:+.2f})"
    )


def worst_first(own: Sequence[GradedReply], theirs: Sequence[GradedReply] = ()) -> list[GradedReply]:
    """By how much each row lost against the baseline's, which it then holds, and else by its score."""
    paired = [
        reply.model_copy(update={"baseline_reply": other.reply, "baseline_score": other.score})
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
    """Each model has answered its own suite, and perhaps the other's too, as its baseline."""
    verdicts = [record.verdicts.get(QualityVerdict.verdict_name) for record in records]
    return list(dict.fromkeys(verdict.suite for verdict in verdicts if isinstance(verdict, QualityVerdict)))
