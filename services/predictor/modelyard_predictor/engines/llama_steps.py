"""llama.cpp asked for one token at a time, for what its stream cannot do.

The stream leaves out a token that ends inside a character, and with it that token's probability. And its grammars
are not always there or right, and cannot be taken up halfway, so here a choice's guide says which tokens may come.
"""

import asyncio
import math
import random
from collections.abc import Callable, Mapping
from itertools import compress, count
from typing import Any

from modelyard import Unavailable
from modelyard_predictor.engines.capacity import Capacity
from modelyard_predictor.engines.child import ChildServer
from modelyard_predictor.engines.choice import TokenChoice
from modelyard_predictor.engines.interface import Logprob, Sampling
from modelyard_predictor.engines.llama_penalties import PromptOffset
from modelyard_predictor.engines.llama_request import (
    UNFINISHED_CHARACTER,
    completion_body,
    one_letter_body,
    waiting_out_overflow,
)
from modelyard_predictor.model.artifact import Artifact

_STEPS_IN_A_TURN = 64
# Above every logit and bias, and small enough to leave a logit its precision.
_PREFERENCE = 1000.0
_USUALLY_ENOUGH = 200


class Stepper:
    def __init__(self, server: ChildServer, capacity: Capacity, artifact: Artifact) -> None:
        self._server = server
        self._capacity = capacity
        self._artifact = artifact
        # Between steps a slot looks free, so replies that stepped side by side would take each other's caches.
        self._turn = asyncio.Lock()

    async def generate(self, prompt: list[int], sampling: Sampling, choice: TokenChoice) -> None:
        while not choice.done:
            end = min(choice.tokens + _STEPS_IN_A_TURN, sampling.max_tokens)
            async with self._turn, self._capacity.reserve(1, len(prompt) + end), waiting_out_overflow():
                while not choice.done and choice.tokens < end:
                    await self._step(prompt, sampling, choice)

    async def _step(self, prompt: list[int], sampling: Sampling, choice: TokenChoice) -> None:
        so_far, top = prompt + choice.ids, sampling.top_logprobs
        allowed = await asyncio.to_thread(choice.guide.allowed_after, choice.ids) if choice.guide else b""
        if top is None and len(allowed) - allowed.count(0) == 1:
            choice.add_token(next(compress(count(), allowed)))
            return
        offset = PromptOffset(sampling, prompt, choice.ids)
        body = completion_body(so_far, sampling, 1, [choice], offset, self._artifact)
        if allowed:
            body["logit_bias"] = [*_masked(dict(body["logit_bias"]), allowed, so_far, sampling).items()]
        try:
            answer = await self._ask(body | {"stop": [], "n_probs": 0 if top is None else max(top, 1)})
        except Unavailable as error:
            if UNFINISHED_CHARACTER not in error.message:
                raise
            answer = {"tokens": [await self._draw_unfinished(so_far, body, allowed)]}
        (token,) = answer["tokens"]
        choice.add_token(token, logprob=None if top is None else await self._logprob(so_far, token, top, answer))

    async def _logprob(self, so_far: list[int], token: int, top: int, answer: dict[str, Any]) -> Logprob:
        """For a token that ends inside a character, the answer has none. It is looked for among the likeliest."""
        known = _listed(answer)
        if token not in known:
            known = await self._likeliest(so_far, until=lambda other: other == token)
        return Logprob(token, known.get(token, -math.inf), dict([*known.items()][:top]))

    async def _draw_unfinished(self, so_far: list[int], body: dict[str, Any], allowed: bytes) -> int:
        """The engine has shown only that its token is part of a character, so one is drawn again from those."""
        bias, draw = dict(body["logit_bias"]), random.Random(body.get("seed")).expovariate

        def could_be(token: int) -> bool:
            is_part = "\N{REPLACEMENT CHARACTER}" in self._artifact.vocabulary.decode([token])
            return is_part and (not allowed or allowed[token] > 0)

        def with_gumbel_noise(token: int) -> float:
            return float(known[token] + bias.get(token, 0) - body["temperature"] * math.log(draw(1)))

        known = await self._likeliest(so_far, until=could_be)
        return max(filter(could_be, known), key=with_gumbel_noise)

    async def _likeliest(self, so_far: list[int], until: Callable[[int], bool]) -> dict[int, float]:
        for most in (_USUALLY_ENOUGH, self._artifact.vocabulary.size):
            known = _listed(await self._ask(one_letter_body(so_far, self._artifact) | {"n_probs": most}))
            if any(map(until, known)):
                break
        return known

    async def _ask(self, body: dict[str, Any]) -> dict[str, Any]:
        fields = {"stream": False, "return_tokens": True, "response_fields": ["tokens", "completion_probabilities"]}
        return await self._server.post("/completion", body | fields)


def _listed(answer: dict[str, Any]) -> dict[int, float]:
    """The likeliest tokens in order, and then the one that was sampled."""
    sampled = answer.get("completion_probabilities", [])
    entries = [*sampled[0]["top_logprobs"], *sampled] if sampled else []
    # JSON has null for NaN.
    return {entry["id"]: math.nan if entry["logprob"] is None else entry["logprob"] for entry in entries}


def _masked(bias: Mapping[int, float], allowed: bytes, so_far: list[int], sampling: Sampling) -> dict[int, float]:
    """It names the tokens that may come or those that may not, whichever are fewer."""
    if allowed.count(0) < len(allowed) / 2:
        return {**bias, **{token: False for token, flag in enumerate(allowed) if not flag}}
    # The repetition penalty comes after the bias, and would divide the preference too.
    scales = dict.fromkeys(so_far, sampling.repetition_penalty)
    return {token: bias.get(token, 0) + _PREFERENCE * scales.get(token, 1) for token in compress(count(), allowed)}
