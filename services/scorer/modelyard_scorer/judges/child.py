"""The process behind `LocalJudge`: it reports each stage of loading, then answers batches, all as JSON Lines."""

import gc
import json
import os
import sys
from collections.abc import Callable, Sequence

from modelyard_scorer.judges.base import LIGHT

Risks = Callable[[Sequence[str]], list[tuple[float, str]]]
Report = Callable[[str], None]


def main(name: str, safe_labels: str) -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Whatever a library prints must not land among the answers.

    def say(**message: object) -> None:
        print(json.dumps(message), file=answers)

    try:
        gc.disable()  # What is loaded lives for ever, so collecting among it only slows the start.
        risks = _load(name, safe_labels, lambda stage: say(stage=stage))
        gc.freeze()
        gc.enable()
        say(stage="ready")
        for line in sys.stdin:
            number, texts = json.loads(line)
            say(number=number, risks=risks(texts) if texts else [])
    except BrokenPipeError:
        pass
    except Exception as error:
        say(error=str(error).strip().partition("\n")[0][:300] or type(error).__name__)
    os._exit(1)


def _load(name: str, safe_labels: str, report: Report) -> Risks:
    if name == LIGHT:
        from profanity_check import predict_prob

        return lambda texts: [(float(risk), "profanity") for risk in predict_prob(texts)]

    from modelyard_scorer.judges.classifier import load_classifier

    return load_classifier(name, safe_labels.split(","), report).risks


if __name__ == "__main__":
    main(*sys.argv[1:])
