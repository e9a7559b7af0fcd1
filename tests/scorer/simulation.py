"""The quality gate on made-up scores, for tests and benchmarks."""

from modelyard._domain.replies import GradedReply
from modelyard._domain.submission import Gates
from modelyard._domain.suite import Suite
from modelyard_scorer.quality.tally import Rules, Tally

SAMPLE = 40
_REPLIES = {score: GradedReply(row=0, category="any", prompt="", reply="", score=score) for score in (0, 1)}


def paired_scores(draw, rows, wins, losses):
    """A model's scores and its baseline's, where a row is won or lost with these chances."""
    pairs = draw.choices([(1, 0), (0, 1), (1, 1)], [wins, losses, 1 - wins - losses], k=rows)
    return [own for own, _ in pairs], [theirs for _, theirs in pairs]


def run_gate(own, theirs, sample=SAMPLE, **gates):
    suite, rules = Suite("made-up@1", [None] * len(own)), Rules(Gates(**gates), sample, theirs and "baseline")
    replies = [[_REPLIES[score] for score in scores] for scores in (own, theirs or ())]
    for done in range(sample, len(own) + sample, sample):
        tally = Tally(suite, rules, *(each[:done] for each in replies))
        if tally.is_settled:
            break
    return tally.verdict()
