"""A gate of your own: it asks each waiting model a few questions, and passes those that get enough right.

Run `python gate.py [MIN_ACCURACY]`, and submit with `--require my-eval`.
"""

import sys

from modelyard import Gate, InvalidInput, Verdict

MIN_ACCURACY = float(sys.argv[1]) if sys.argv[1:] else 0.5
QUESTIONS = {
    "What is the capital of France?": "paris",
    "What colour is a ripe banana?": "yellow",
    "Which planet do we live on?": "earth",
    "What is the opposite of hot?": "cold",
}

gate = Gate("my-eval")


async def is_right(model, question: str, answer: str) -> bool:
    try:
        return answer in (await model.chat(question, temperature=0, max_tokens=32)).lower()
    except InvalidInput:  # The model cannot take the question, and asking again will not change that.
        return False


@gate.check
async def check(model) -> Verdict:
    accuracy = sum([await is_right(model, *pair) for pair in QUESTIONS.items()]) / len(QUESTIONS)
    if accuracy >= MIN_ACCURACY:
        return Verdict(outcome="passed", accuracy=accuracy)
    reason = f"it got {accuracy:.0%} right, and {MIN_ACCURACY:.0%} is needed"
    return Verdict(outcome="failed", reason=reason, accuracy=accuracy)


gate.run()
