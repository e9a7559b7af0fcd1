"""Moves an alias back and forth between two deployed models while clients stream from it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import openai

from tests.support.waiting import until

ALIAS = "moving"
MOVES = 20
STREAMS = 4
_REQUEST = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 32, "extra_body": {"ignore_eos": True}}


def move_under_load(stack, models, deactivate_after):
    """Returns the id that answered each whole reply, and the failures. Nothing is retried."""
    client, answered, failures, done = stack.client, [], [], threading.Event()
    api = openai.OpenAI(base_url=f"{stack.url}/v1", api_key=stack.key, max_retries=0)

    def keep_streaming():
        while not done.is_set():
            try:
                last = list(api.chat.completions.create(model=ALIAS, stream=True, **_REQUEST))[-1]
                assert last.choices[0].finish_reason == "length", last
                answered.append(last.model)
            except Exception as error:
                failures.append(error)

    def until_answered_by(target):
        seen = len(answered)
        until(lambda: target in answered[seen:])

    client.set_alias(ALIAS, models[0])
    with api, ThreadPoolExecutor() as pool:
        for _ in range(STREAMS):
            pool.submit(keep_streaming)
        try:
            until_answered_by(models[0])
            for move in range(1, MOVES + 1):
                if move % 2:
                    if client.get(models[1]).status == "inactive":
                        client.wait(client.redeploy(models[1]).id)
                    alias = client.set_alias(ALIAS, models[1])
                else:
                    alias = client.rollback_alias(ALIAS)
                if move in deactivate_after:
                    client.deactivate(alias.previous or alias.rolled_back_from)
                until_answered_by(alias.target)
        finally:
            done.set()
    return answered, failures
