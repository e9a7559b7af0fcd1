"""How often the quality gate and `alias set` are wrong about simulated models, and how many rows they take.

python -m benchmarks.quality_gate [--runs N]
"""

import argparse
import random
from statistics import fmean, median

from modelyard._domain.statistics import PairedDifference
from tests.scorer.simulation import paired_scores, run_gate

# The share of rows on which the two models differ.
DISAGREEMENTS = (0.1, 0.2, 0.3)


def simulate(runs: int, rows: int, loss: float, disagreement: float, allowed: float) -> str:
    draw = random.Random(0)
    pairs = [paired_scores(draw, rows, (disagreement - loss) / 2, (disagreement + loss) / 2) for _ in range(runs)]
    verdicts = [run_gate(*pair, max_regression=allowed) for pair in pairs]
    whole = [run_gate(*pair, sample=rows, max_regression=allowed) for pair in pairs]
    shares = {
        "passed": (verdict.outcome == "passed" for verdict in verdicts),
        "failed": (verdict.outcome == "failed" for verdict in verdicts),
        "refused": (PairedDifference.of(*pair).shows_a_loss for pair in pairs),
        "covered": (low <= -loss <= high for low, high in (verdict.difference_interval for verdict in verdicts)),
        "unlike the whole suite": (one.outcome != other.outcome for one, other in zip(verdicts, whole, strict=True)),
    }
    figures = ", ".join(f"{name} {fmean(share):.1%}" for name, share in shares.items())
    return f"{figures}, median rows {median(verdict.samples for verdict in verdicts):.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    equal = [(rows, 0, allowed) for rows in (30, 100, 1000) for allowed in (0, 0.1)]
    for rows, loss, allowed in [*equal, (200, 0.1, 0.05), (1000, 0.1, 0.1)]:
        for disagreement in DISAGREEMENTS:
            case = f"{rows} rows, loss {loss}, max_regression {allowed}, {disagreement:.0%} differ"
            print(f"{case}: {simulate(runs, rows, loss, disagreement, allowed)}", flush=True)


if __name__ == "__main__":
    main()
