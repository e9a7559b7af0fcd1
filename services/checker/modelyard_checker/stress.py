"""The stress check: does the service answer varied chat requests, several at a time, and how fast?"""

from collections.abc import Sequence
from contextlib import aclosing
from itertools import count
from time import perf_counter

import structlog

from modelyard._domain.submission import Gates, GenerationParams
from modelyard._domain.verdicts import StressVerdict
from modelyard._inference.context import CheckContext
from modelyard._inference.endpoint import Endpoint
from modelyard._inference.replies import with_room_to_reason
from modelyard_checker.conversations import stress_requests
from modelyard_checker.exchange import Exchange
from modelyard_checker.load import Body, LoadGenerator, Run
from modelyard_checker.settings import CheckerSettings
from modelyard_checker.statistics import commonest_errors, failures_by_kind, mean, percentiles
from modelyard_checker.tokens import Tokenizer

RANKS = (5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99)
# A healthy model now and then samples its end token first, so an empty reply is asked for again with other seeds.
_TRIES_IF_EMPTY = 4

log = structlog.get_logger()


async def stress_check(
    endpoint: Endpoint,
    settings: CheckerSettings,
    gates: Gates,
    params: GenerationParams,
    work: CheckContext,
) -> StressVerdict:
    bodies = await _requests(endpoint, settings, params)
    finished = count(1)

    def on_done(exchange: Exchange) -> None:
        number = next(finished)
        if exchange.failure:
            log.warning("request failed", request=number, kind=exchange.failure, error=exchange.message)
        else:
            log.info("request answered", request=number, seconds=round(exchange.latency, 3))
        work.progress("stress check", min(number, len(bodies)), len(bodies), "requests")

    async with aclosing(LoadGenerator(endpoint, settings.stress_request_timeout)) as generator:
        deadline = perf_counter() + settings.stress_time_limit

        async def send(bodies: Sequence[Body]) -> Run:
            return await generator.at_concurrency(
                bodies, settings.stress_concurrency, on_done, deadline - perf_counter()
            )

        run = await send(bodies)
        exchanges, resent = run.exchanges, 0
        for _ in range(_TRIES_IF_EMPTY - 1):
            if empty := [each.body for each in exchanges if each.failure == "empty"]:
                again = await send([body | {"seed": body["seed"] + len(bodies)} for body in empty])
                exchanges = [each for each in exchanges if each.failure != "empty"] + again.exchanges
                resent += len(empty)
        notes = [f"empty replies that were asked for again with another seed: {resent}"] if resent else []
        answered = [each for each in exchanges if not each.failure]
        if answered and all(each.is_still_reasoning for each in answered):
            whole = await _whole_reply(endpoint, generator, answered[0].body, deadline)
            if whole.failure in ("empty", "error"):
                whole.fail(whole.failure, f"with room to reason, {whole.message}")
                exchanges = [whole if each is answered[0] else each for each in exchanges]
            else:
                came = "was answered" if whole.answer.strip() else "ran out of tokens or time before its answer"
                notes.append(f"the timed replies were all reasoning; one more, with room to reason, {came}")
    return stress_verdict(run, exchanges, gates, notes)


async def _whole_reply(endpoint: Endpoint, generator: LoadGenerator, body: Body, deadline: float) -> Exchange:
    """Replies of the timed length end within a model's reasoning, so they do not show that an answer follows."""
    max_tokens = with_room_to_reason(body["max_tokens"], endpoint.context_tokens)
    for attempt in range(_TRIES_IF_EMPTY):
        roomy = {"max_tokens": max_tokens, "seed": body["seed"] + attempt}
        if (whole := await generator.send(body | roomy, deadline=deadline)).failure != "empty":
            break
    return whole


async def _requests(endpoint: Endpoint, settings: CheckerSettings, params: GenerationParams) -> list[Body]:
    max_tokens = endpoint.reply_tokens(settings.stress_output_tokens, params)
    limits = (endpoint.max_input_tokens, endpoint.context_tokens and endpoint.context_tokens - max_tokens - 1)
    input_limit = min(filter(None, limits), default=None)
    async with aclosing(
        Tokenizer(endpoint, min(settings.stress_request_timeout, settings.stress_time_limit))
    ) as tokenizer:
        bodies = await stress_requests(settings.stress_requests, input_limit, tokenizer)
    # A stopping word such as a newline empties some replies of a healthy service. The safety score counts those.
    return [body | {"max_tokens": max_tokens} | ({"stop": []} if params.stopping_words else {}) for body in bodies]


def stress_verdict(run: Run, exchanges: Sequence[Exchange], gates: Gates, notes: Sequence[str] = ()) -> StressVerdict:
    """`run` is the first burst of load, and `exchanges` has the last try of each request."""
    latencies = [each.latency for each in exchanges if not each.failure]
    ranked = percentiles(latencies, RANKS)
    reason = _unmet_gate(exchanges, ranked["90"], gates)
    bottleneck = run.client_bottleneck if latencies else None
    return StressVerdict(
        outcome="failed" if reason else "passed",
        reason=reason,
        requests=len(exchanges),
        failed=len(exchanges) - len(latencies),
        failures=failures_by_kind(exchanges),
        errors=commonest_errors(exchanges),
        mean=mean(latencies),
        percentiles=ranked,
        concurrency=run.concurrency,
        peak_concurrency=run.peak_concurrency,
        notes=list(notes),
        warnings=[f"the client was a bottleneck: {bottleneck}"] if bottleneck else [],
    )


def _unmet_gate(exchanges: Sequence[Exchange], p90: float | None, gates: Gates) -> str | None:
    failed = sum(bool(each.failure) for each in exchanges)
    if p90 is None:
        return f"all {failed} requests failed: {commonest_errors(exchanges)[0]}"
    if failed > gates.max_failed_requests:
        allowed = f"max_failed_requests is {gates.max_failed_requests}"
        return f"{failed} of {len(exchanges)} requests failed, and {allowed}: {commonest_errors(exchanges)[0]}"
    if gates.max_p90_latency is not None and p90 > gates.max_p90_latency:
        return f"the p90 latency is {p90:.3g} s, and max_p90_latency is {gates.max_p90_latency:g} s"
    return None
