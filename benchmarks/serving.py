"""Serving speed through the gateway of a real stack, against the bare engine and against transformers.

python -m benchmarks.serving [--only throughput,transformers,best-of,second-turn,neighbour] [--rounds N]
"""

import argparse
import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from benchmarks.pairs import report
from benchmarks.serving_peers import bare_engine, transformers_generate
from tests.support.models import WORDS
from tests.support.stack import running_stack

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REWARD_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
SAMPLING = {"temperature": 1.0, "top_k": 40, "top_p": 1.0, "min_p": 0.0, "ignore_eos": True}
CHAT = "/v1/chat/completions"
PROMPT_TOKENS, REPLY_TOKENS = 512, 64
Measure = Callable[[], Awaitable[float]]


@dataclass
class Streamed:
    text: str
    first_token_seconds: float
    usage: dict


@dataclass
class Server:
    http: aiohttp.ClientSession
    url: str
    model: str

    async def stream(self, path: str, **fields) -> Streamed:
        body = {"model": self.model, "stream": True, "stream_options": {"include_usage": True}, **SAMPLING, **fields}
        began, first, text, usage = time.perf_counter(), None, "", None
        async with self.http.post(self.url + path, json=body, raise_for_status=True) as response:
            async for line in response.content:
                if line.startswith(b"data: {"):
                    event = json.loads(line.removeprefix(b"data: "))
                    usage = event.get("usage") or usage
                    text += "".join(c["delta"]["content"] if "delta" in c else c["text"] for c in event["choices"])
                    first = first or (time.perf_counter() - began if text else None)
        assert usage["completion_tokens"] == fields["max_tokens"] * fields.get("best_of", 1), usage
        return Streamed(text, first, usage)

    async def tokens_a_second(self, streams: int, tokens: int = REPLY_TOKENS) -> float:
        requests = [self.stream("/v1/completions", prompt=words(8), max_tokens=tokens) for _ in range(streams)]
        return streams * tokens / await seconds(asyncio.gather(*requests))


def words(count: int) -> str:
    """A token each, and new from the first one on, so that no cache holds them."""
    return "".join(f" {word}" for word in random.choices(WORDS, k=count))


async def seconds(work: Awaitable) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


async def compare(what: str, target: str, rounds: int, ours: Measure, **peers: Measure) -> None:
    """The measures take turns, in both orders, so that a change in the machine's speed reaches them all."""
    measures = {"ours": ours, **peers}
    values = {name: [] for name in measures}
    for number in range(rounds):
        for name in reversed(measures) if number % 2 else measures:
            values[name].append(await measures[name]())
    for name in peers:
        report(what, name.replace("_", " "), target, list(zip(values["ours"], values[name], strict=True)))


async def throughput(gateway: Server, bare: Server, rounds: int) -> None:
    for streams, times in ((1, 3 * rounds), (8, rounds)):
        await compare(
            f"tokens a second, {streams} at once",
            "at least 0.97" if streams == 1 else "at least 0.95",
            times,
            lambda streams=streams: gateway.tokens_a_second(streams),
            bare_engine=lambda streams=streams: bare.tokens_a_second(streams),
        )


async def transformers(gateway: Server, _: Server, rounds: int) -> None:
    generate = transformers_generate(MODEL)

    async def peer() -> float:
        return REPLY_TOKENS / await seconds(asyncio.to_thread(generate, words(8), REPLY_TOKENS))

    await compare("tokens a second", "at least 2.5", rounds // 2 + 1, lambda: gateway.tokens_a_second(1), generate=peer)


async def best_of(gateway: Server, _: Server, rounds: int) -> None:
    async def ask(**fields) -> None:
        reply = await gateway.stream("/v1/completions", prompt=words(PROMPT_TOKENS), max_tokens=REPLY_TOKENS, **fields)
        assert reply.usage["prompt_tokens"] == PROMPT_TOKENS, reply.usage

    async def in_turn() -> None:
        for _ in range(8):
            await ask()

    await compare(
        "seconds for best-of-8",
        "at most 0.25",
        rounds // 2 + 1,
        lambda: seconds(ask(best_of=8)),
        eight_in_turn=lambda: seconds(in_turn()),
        eight_at_once=lambda: seconds(asyncio.gather(*(ask() for _ in range(8)))),
    )


async def second_turn(gateway: Server, _: Server, rounds: int) -> None:
    turns = []
    for _ in range(rounds):
        # The chat template adds 14 tokens to these two messages.
        messages = [{"role": "system", "content": words(99)}, {"role": "user", "content": words(PROMPT_TOKENS - 113)}]
        first = await gateway.stream(CHAT, messages=messages, max_tokens=16)
        assert first.usage["prompt_tokens"] == PROMPT_TOKENS, first.usage
        await gateway.tokens_a_second(1, 4)  # Someone else's request comes between the turns.
        messages += [{"role": "assistant", "content": first.text}, {"role": "user", "content": words(16)}]
        second = await gateway.stream(CHAT, messages=messages, max_tokens=4)
        turns.append((second.first_token_seconds, first.first_token_seconds))
    report("seconds to the second turn's first token", "the first turn's", "at most 0.25", turns)


async def neighbour(gateway: Server, bare: Server, _: int) -> None:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            pair = await gateway.tokens_a_second(1), await bare.tokens_a_second(1, 16)
        finally:
            busy.kill()
    report("tokens a second beside a busy process", "bare engine", "none", [pair])


PARTS = {
    "throughput": throughput,
    "transformers": transformers,
    "best-of": best_of,
    "second-turn": second_turn,
    "neighbour": neighbour,
}


async def measure(stack, model: str, bare_url: str, parts: list[str], rounds: int) -> None:
    connector = aiohttp.TCPConnector(force_close=True)  # llama.cpp drops a connection after a stream, unannounced.
    async with aiohttp.ClientSession(connector=connector, headers={"Authorization": f"Bearer {stack.key}"}) as http:
        gateway, bare = Server(http, stack.url, model), Server(http, bare_url, model)
        for server in (gateway, bare):
            await server.tokens_a_second(8, 4)
        for part in parts:
            await PARTS[part](gateway, bare, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(PARTS))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    parts = options.only.split(",")
    random.seed(0)
    # The stack's checks are cut short, but the predictor runs on its default settings.
    with tempfile.TemporaryDirectory() as home, running_stack(Path(home), engine_threads="") as stack:
        reward = REWARD_MODEL if "best-of" in parts else None
        record = stack.deploy(MODEL, reward_repo=reward)
        with bare_engine(next(Path(home, "artifacts").rglob("model.gguf")), Path(home, "bare.log")) as bare_url:
            asyncio.run(measure(stack, record.id, bare_url, parts, options.rounds))


if __name__ == "__main__":
    main()
