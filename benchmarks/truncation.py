"""Time to the first token over 20 turns of a chat that has outgrown its model's input limit.

python -m benchmarks.truncation [--limit TOKENS] [--words WORDS_A_MESSAGE ...]

The peer is the same server, given at each turn all of the newest history that fits, as a sliding window would.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean

from benchmarks.serving import MODEL, words
from modelyard import Client
from tests.support.stack import running_stack

TURNS = 20
MEMORY = "Ada is a patient maths tutor who likes puzzles."


def persona(client: Client, model: str, history: list[dict]) -> Iterator[object]:
    turns = [{"sender": each["role"], "message": each["content"]} for each in history]
    return client.stream_persona_chat(model, memory=MEMORY, chat_history=turns, max_tokens=1)


def openai(client: Client, model: str, history: list[dict]) -> Iterator[object]:
    return client.stream_chat(model, with_system(history), max_tokens=1, truncation="auto")


def with_system(history: list[dict]) -> list[dict]:
    return [{"role": "system", "content": f"You are Bot, talking with User.\n\n{MEMORY}"}, *history]


def newest_that_fit(client: Client, model: str, history: list[dict], limit: int) -> list[dict]:
    def tokens(messages: list[dict]) -> int:
        return client.request("POST", "/tokenize", json={"model": model, "messages": with_system(messages)})["count"]

    return next(history[start:] for start in range(len(history)) if tokens(history[start:]) <= limit)


def mean_seconds(client: Client, model: str, ask: Callable, size: int, limit: int, *, slides: bool) -> float:
    def turn() -> list[dict]:
        return [{"role": role, "content": words(size)} for role in ("assistant", "user")]

    history, seconds = [message for _ in range(limit // size) for message in turn()][1:], []
    for _ in range(1 + TURNS):  # The first fills the cache.
        history += turn()
        if slides:
            history = newest_that_fit(client, model, history, limit)
        began = time.perf_counter()
        next(ask(client, model, history), None)
        seconds.append(time.perf_counter() - began)
    return mean(seconds[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=1024)
    parser.add_argument("--words", type=int, nargs="+", default=[30])
    options = parser.parse_args()
    random.seed(0)
    with tempfile.TemporaryDirectory() as home, running_stack(Path(home), engine_threads="") as stack:
        model = stack.deploy(MODEL, generation_params={"max_input_tokens": options.limit}).id
        for size in options.words:
            sliding = mean_seconds(stack.client, model, persona, size, options.limit, slides=True)
            for ask in (persona, openai):
                ours = mean_seconds(stack.client, model, ask, size, options.limit, slides=False)
                print(f"{ask.__name__}, {size} words: {ours:.2f} s against {sliding:.2f} s", end="; ")
                print(f"ratio {ours / sliding:.2f}; target at most 0.4", flush=True)


if __name__ == "__main__":
    main()
