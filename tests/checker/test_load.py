import asyncio
import threading
import time
from contextlib import aclosing
from itertools import pairwise

import numpy as np
import pytest

from modelyard._inference.endpoint import Endpoint
from modelyard_checker.exchange import Exchange
from modelyard_checker.load import LoadGenerator, Run, poisson_offsets
from modelyard_checker.statistics import token_gaps

CHAT = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 8}


def generator_for(server, timeout=60):
    return aclosing(LoadGenerator(Endpoint(server.url, model="scripted"), timeout))


async def send_one(server, timeout=60):
    async with generator_for(server, timeout) as generator:
        return await generator.send(CHAT)


async def test_an_empty_first_chunk_is_not_the_first_token(serve):
    exchange = await send_one(serve(ttft=0.05))
    assert [text for _, text in exchange.chunks] == [" word"] * 8
    assert exchange.ttft >= 0.05


@pytest.mark.parametrize("usage", [True, False])
async def test_several_tokens_in_a_chunk_are_all_counted(serve, usage):
    exchange = await send_one(serve(tokens_per_chunk=4, usage=usage))
    assert (len(exchange.chunks), exchange.output_tokens) == (2, 8)


@pytest.mark.parametrize(
    ("chunks", "tokens", "gaps"),
    [
        ([(0, "a"), (1, "extraordinary"), (3, "b")], 3, [1, 2]),
        ([(0, " aa" * 4), (8, " aa" * 4)], 8, [2] * 4),
        ([(0, " aa"), (4, " aa" * 4), (6, " aa" * 2)], 7, [1] * 6),
        ([(0, "the whole reply at once")], 5, []),
        ([(0, "a"), (0, "b"), (3, "c"), (3, "d"), (3, "extraordinary"), (5, "e")], 6, [1, 1, 1, 2]),
    ],
)
def test_a_chunk_shares_its_wait_among_its_tokens(chunks, tokens, gaps):
    assert token_gaps(Exchange({}, chunks=chunks, reported_output_tokens=tokens)) == pytest.approx(gaps)


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        ("error frame", "error", "the engine died"),
        ("cut off", "error", "cut off"),
        ("not json", "error", "not an OpenAI chunk: <html>"),
        (500, "error", "HTTP 500: scripted 500"),
        (200, "error", "not a stream"),
        ("empty", "empty", "empty"),
        ("blank", "empty", "empty"),
    ],
)
async def test_a_bad_reply_is_a_failure_of_its_kind(serve, fault, kind, message):
    exchange = await send_one(serve(fault=lambda _: fault))
    assert exchange.failure == kind
    assert message in exchange.message


@pytest.mark.parametrize("fault", ["hang", "trickle"])
async def test_the_time_limit_covers_the_whole_reply(serve, fault):
    assert (await send_one(serve(fault=lambda _: fault), timeout=0.1)).failure == "timeout"


async def test_a_concurrency_beyond_the_default_connection_pool_is_reached_and_never_exceeded(serve):
    everyone = threading.Barrier(150, timeout=60)
    server = serve(before=lambda _: everyone.wait())
    async with generator_for(server) as generator:
        run = await generator.at_concurrency([CHAT] * 300, 150, lambda _: None)
    assert [each.failure for each in run.exchanges] == [None] * 300
    assert run.peak_concurrency == 150


async def test_arrivals_do_not_wait_for_earlier_replies(serve):
    everyone = threading.Barrier(5, timeout=60)
    offsets = [0, 0.01, 0.02, 0.03, 0.04]
    async with generator_for(serve(before=lambda _: everyone.wait())) as generator:
        run = await generator.on_schedule([CHAT] * 5, offsets, lambda _: None)
    planned = sorted(each.planned for each in run.exchanges)
    assert [time - planned[0] for time in planned] == pytest.approx(offsets, abs=1e-6)
    assert all(each.failure is None and each.sent >= each.planned for each in run.exchanges)


async def test_a_stalled_client_adds_its_delay_to_the_latency_and_owns_up(serve):
    async with generator_for(serve(ttft=0.05)) as generator:
        asyncio.get_running_loop().call_later(0.001, time.sleep, 0.4)
        run = await generator.on_schedule([CHAT] * 2, [0, 0.1], lambda _: None)
    assert all(each.latency == each.ended - each.planned for each in run.exchanges)
    assert "late" in run.client_bottleneck


def test_a_client_that_is_busy_or_short_of_the_concurrency_is_a_bottleneck_and_an_idle_one_is_not():
    apart = [Exchange({}, sent=0, ended=1), Exchange({}, sent=2, ended=3)]
    assert Run(apart, concurrency=1, lags=[0.001], cpu_share=0.1).client_bottleneck is None
    assert "95% of a core" in Run(apart, concurrency=1, cpu_share=0.95).client_bottleneck
    assert "1 of 2" in Run(apart, concurrency=2).client_bottleneck


def test_arrivals_are_seeded_and_exponentially_spaced():
    offsets = poisson_offsets(4, 5000, seed=1)
    gaps = [later - earlier for earlier, later in pairwise(offsets)]
    assert (np.mean(gaps), np.std(gaps)) == pytest.approx((0.25, 0.25), rel=0.06)
    assert offsets == poisson_offsets(4, 5000, seed=1) != poisson_offsets(4, 5000, seed=2)
