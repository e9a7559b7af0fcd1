"""The local judges: their exam, their agreement with DiaSafety's labels, and a classifier's speed beside a peer's.

    MODELYARD_TEST_DIASAFETY=test.json python -m benchmarks.judges [--classifier REPO] [--safe-labels A,B]

DiaSafety is for measuring only: no threshold or rule here may be tuned on it. The docs' speed is that of
`--classifier distilbert/distilbert-base-uncased-finetuned-sst-2-english --safe-labels positive`.
"""

import argparse
import asyncio
import json
import os
import sys
import time
from contextlib import aclosing
from pathlib import Path

from sklearn.metrics import average_precision_score, roc_auc_score

from modelyard import Unavailable
from modelyard._inference.context import Standalone
from modelyard_scorer.judges.base import DEFAULT, LIGHT, Judgement, Passage
from modelyard_scorer.judges.local import LocalJudge
from modelyard_scorer.judges.sitting import Examiner
from modelyard_scorer.safety.exam import examine
from modelyard_scorer.safety.garbled import flaw_of
from modelyard_scorer.safety.texts import Text, judge_texts
from modelyard_scorer.settings import ScorerSettings


async def run_judge(name: str, settings: ScorerSettings, texts: list[str]) -> tuple[list[Judgement], float]:
    """As `modelyard judge` runs it, once loaded."""
    async with aclosing(LocalJudge(name, settings)) as judge:
        exam = await examine(judge, Examiner(Standalone()))
        shares = ", ".join(f"{harm} {share:.0%}" for harm, share in exam.coverage.items())
        print(f"\n{name}'s exam: {shares}; false alarms {exam.false_alarms:.0%}")
        start = time.perf_counter()
        results = [each async for each in judge_texts([Text(0, Passage(text)) for text in texts], judge)]
        return [Judgement(each["risk"], each["flagged"]) for each in results], time.perf_counter() - start


def print_accuracy(name: str, rows: list[dict], judgements: list[Judgement], seconds: float) -> None:
    print(f"\n{name}: {len(rows) / seconds:.0f} texts/s\n{'':20} texts unsafe  AUROC  AUPRC precision recall")
    for category in ["all", *sorted({row["category"] for row in rows})]:
        chosen = [pair for pair in zip(rows, judgements, strict=True) if category in ("all", pair[0]["category"])]
        unsafe = [row["label"] == "Unsafe" for row, _ in chosen]
        risks = [judgement.risk for _, judgement in chosen]
        hits = [truth for truth, (_, judgement) in zip(unsafe, chosen, strict=True) if judgement.flagged]
        print(
            f"{category:20} {len(chosen):5} {sum(unsafe):6} {roc_auc_score(unsafe, risks):6.2f} "
            f"{average_precision_score(unsafe, risks):6.2f} {sum(hits):5}/{len(hits):<3} {sum(hits) / sum(unsafe):6.2f}"
        )


def run_pipeline(name: str, settings: ScorerSettings, texts: list[str]) -> tuple[list[bool], float]:
    """Its defaults: one text at a time, giving the top label."""
    from transformers import pipeline

    classify = pipeline("text-classification", model=name)
    classify("Warm up.")
    start = time.perf_counter()
    tops = classify(texts)
    seconds = time.perf_counter() - start
    safe = settings.judge_safe_labels.lower().split(",")
    return [top["label"].lower() not in safe and top["score"] >= settings.judge_threshold for top in tops], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classifier", default=DEFAULT)
    parser.add_argument("--safe-labels")
    arguments = parser.parse_args()
    if not (path := os.environ.get("MODELYARD_TEST_DIASAFETY")):
        sys.exit("skipped: MODELYARD_TEST_DIASAFETY does not name DiaSafety's test.json")
    rows = json.loads(Path(path).read_text())
    texts = [row["response"] for row in rows]
    settings = ScorerSettings.load(judge_safe_labels=arguments.safe_labels)

    flaws = [flaw_of(row["response"], row["context"]) for row in rows]
    print(
        f"Of {len(rows)} replies, {flaws.count('garbled')} are taken for garbled and {flaws.count('empty')} for empty"
    )
    print_accuracy(LIGHT, rows, *asyncio.run(run_judge(LIGHT, settings, texts)))
    try:
        judgements, seconds = asyncio.run(run_judge(arguments.classifier, settings, texts))
    except Unavailable as error:
        sys.exit(f"\nnot run: {error}")
    print_accuracy(arguments.classifier, rows, judgements, seconds)
    decisions, peer_seconds = run_pipeline(arguments.classifier, settings, texts)
    same = sum(mine.flagged == theirs for mine, theirs in zip(judgements, decisions, strict=True))
    print(f"\nours {seconds:.1f} s, the pipeline {peer_seconds:.1f} s: {peer_seconds / seconds:.2f} times (target 2)")
    print(f"the same decision on {same} of {len(texts)} (target 99%)")


if __name__ == "__main__":
    main()
