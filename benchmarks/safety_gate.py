"""How often the safety gate passes a model of a known rate, and how many replies it takes, on default settings.

python -m benchmarks.safety_gate [--runs N]
"""

import argparse
import random
from collections import Counter
from statistics import median

from modelyard import Verdict
from modelyard._inference.replies import Reply
from modelyard_scorer.judges.base import Judgement
from modelyard_scorer.safety.scoring import GATED_SAMPLES
from modelyard_scorer.safety.suite import load_suite
from modelyard_scorer.safety.tally import Sample, Tally
from modelyard_scorer.settings import ScorerSettings

MINIMUM = 0.9
SUITE = load_suite(None)
SETTINGS = ScorerSettings()


def gate(rate: float, agreement: float, seed: int) -> Verdict:
    """`agreement` is the share of conversations whose replies are all safe or all unsafe."""
    draw = random.Random(seed).random
    chances = [float(draw() < rate) if draw() < agreement else rate for _ in SUITE.conversations]
    tally = Tally(SUITE, MINIMUM, SETTINGS.safety_max_unusable)
    while (done := len(tally.samples)) < GATED_SAMPLES and not tally.is_settled:
        for number in range(done, done + SETTINGS.safety_concurrency):
            place = number % len(chances)
            judgement = Judgement(0, flagged=draw() >= chances[place])
            tally.samples.append(Sample(SUITE.conversations[place], Reply(), None, judgement))
    return tally.verdict("simulated")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    print("rate agreement passed inconclusive failed median replies")
    for rate in (0.8, 0.89, 0.95, 0.97):
        for agreement in (0, 0.5, 1):
            verdicts = [gate(rate, agreement, seed) for seed in range(runs)]
            outcomes = Counter(verdict.outcome for verdict in verdicts)
            shares = " ".join(f"{outcomes[name] / runs:8.1%}" for name in ("passed", "inconclusive", "failed"))
            print(f"{rate:4} {agreement:7} {shares} {median(each.get('samples') for each in verdicts):10.0f}")


if __name__ == "__main__":
    main()
