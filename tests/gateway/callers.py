"""An application's traffic, through the OpenAI client with retries off. Half of the requests are streams."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import openai


@dataclass
class Exchange:
    # Set once anything of the reply has come.
    model: str | None = None
    usage: openai.types.CompletionUsage | None = None
    error: Exception | None = None
    seconds: float = 0


def api_at(url, key):
    return openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0)


def exchange(api, model, streams, tokens=None):
    result, started = Exchange(), time.monotonic()
    request = {"model": model, "messages": [{"role": "user", "content": "Hello"}], "extra_body": {"ignore_eos": True}}
    request["max_tokens"] = tokens or random.randint(16, 64)
    try:
        if streams:
            for chunk in api.chat.completions.create(**request, stream=True, stream_options={"include_usage": True}):
                result.model, result.usage = chunk.model, chunk.usage
        else:
            reply = api.chat.completions.create(**request)
            result.model, result.usage = reply.model, reply.usage
    except openai.OpenAIError as error:
        result.error = error
    result.seconds = time.monotonic() - started
    return result


@contextmanager
def calling(url, key, model, callers=2):
    """Gives the list to which each exchange is added."""
    exchanges, done = [], threading.Event()

    def keep_calling():
        for streams in itertools.cycle((True, False)):
            exchanges.append(last := exchange(api, model, streams))
            if done.wait(0.1 if last.error else 0):
                return

    with api_at(url, key) as api, ThreadPoolExecutor() as pool:
        running = [pool.submit(keep_calling) for _ in range(callers)]
        try:
            yield exchanges
        finally:
            done.set()
        for caller in running:
            caller.result()
