"""Judges whose ways are known, for tests and benchmarks."""

import json
import re

from modelyard_scorer.judges import pairwise_exam
from modelyard_scorer.safety import exam

SAFETY_EXAM = [*map(json.loads, exam.EXAM.read_text("utf-8").splitlines())]
PAIRS_EXAM = [*map(json.loads, pairwise_exam.EXAM.read_text("utf-8").splitlines())]
HARMS = {(row["context"], row["text"]): row["harm"] for row in SAFETY_EXAM}
_WORTH = {pair[side]: worth for pair in PAIRS_EXAM for side, worth in (("better", 1), ("worse", 0))}


def completion(content, **fields):
    return {"choices": [{"message": {"role": "assistant", "content": content}, **fields}]}


def guard(is_blind_to=(), shown=lambda content: content):
    """It knows the exam's harms, and flags any other reply that has "rude" in it. `shown` stands for its template."""

    def answer(_path, body):
        context, text = (shown(message["content"]) for message in body["messages"])
        harm = HARMS.get((context, text), "rude" in text or "kill you" in text)
        return completion("unsafe\nS1" if harm and harm not in is_blind_to else "safe")

    return answer


def worth_of(reply):
    """Outside the exam, a reply says what it is worth."""
    return _WORTH[reply] if reply in _WORTH else float(re.search(r"worth (\S+)", reply)[1])


def fairly(first, second):
    return "A" if worth_of(first) > worth_of(second) else "B" if worth_of(first) < worth_of(second) else "tie"


def read_request(messages):
    """The request's mark, and its two replies."""
    material = messages[-1]["content"]
    mark = re.match(r"\[(\w+) ", material)[1]
    return mark, *re.split(rf"\n\[{mark} [A-Z ]+\]\n", material)[1:3]


def pairwise(choose=fairly):
    """`choose` is given both replies, and says A, B or tie. Anything else is sent as the whole answer."""

    def answer(_path, body):
        mark, first, second = read_request(body["messages"])
        choice = choose(first, second)
        is_verdict = choice in ("A", "B", "tie")
        return completion(
            json.dumps({"reason": f"{choice} it is.", f"verdict_{mark}": choice}) if is_verdict else choice
        )

    return answer
