"""The bodies of requests to llama.cpp's /completion."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from modelyard import Unavailable
from modelyard_predictor.engines.choice import TokenChoice
from modelyard_predictor.engines.interface import Sampling
from modelyard_predictor.engines.llama_penalties import PromptOffset
from modelyard_predictor.engines.llama_stream import EVENT_FIELDS
from modelyard_predictor.model.artifact import Artifact

# Some builds of llama-server fail with this when a request ends inside a character.
UNFINISHED_CHARACTER = "Failed to parse input at pos"
_OVERFLOW = "Context size has been exceeded"


def completion_body(
    so_far: list[int],
    sampling: Sampling,
    length: int,
    choices: list[TokenChoice],
    offset: PromptOffset,
    artifact: Artifact,
) -> dict[str, Any]:
    bias: dict[int, float | bool] = offset.bias()
    bias |= {token: bias.get(token, 0) + amount for token, amount in sampling.logit_bias.items()}
    bias |= dict.fromkeys(sampling.forbidden(artifact.end_tokens, choices[0].tokens), False)
    body: dict[str, Any] = {
        "prompt": so_far,
        "n_cmpl": len(choices),
        "n_predict": length,
        # vLLM's order. Its own applies the temperature after top_p and min_p.
        "samplers": ["penalties", "top_k", "temperature", "min_p", "top_p"],
        "temperature": sampling.temperature,
        "top_k": sampling.top_k if sampling.temperature else 1,
        "top_p": sampling.top_p,
        "min_p": sampling.min_p,
        "presence_penalty": sampling.presence_penalty,
        "frequency_penalty": sampling.frequency_penalty,
        "repeat_penalty": sampling.repetition_penalty,
        "repeat_last_n": len(so_far) + length,
        # These only spare it work, as a choice finds its own. Holding back others, it would hide whole characters.
        "stop": [word for word in sampling.stop if word.isascii() and not sampling.min_tokens],
        "logit_bias": list(bias.items()),
        "stream": True,
        "response_fields": EVENT_FIELDS,
    }
    if sampling.seed is not None:
        # llama.cpp counts up from the seed for each choice. Later waves and rounds must not repeat those.
        body["seed"] = hash((sampling.seed, sampling.seed < 0, choices[0].index, choices[0].tokens)) % 2**30
    return body


def one_letter_body(prompt: list[int], artifact: Artifact) -> dict[str, Any]:
    """For what the engine says along with a token, which it does not for one that ends inside a character."""
    letter = artifact.vocabulary.encode_continuation("a")[-1]
    return {"prompt": prompt, "n_predict": 1, "top_k": 1, "logit_bias": [[letter, 1e4]]}


@asynccontextmanager
async def waiting_out_overflow() -> AsyncIterator[None]:
    """A cancelled request keeps its cache until the engine notices. What that interrupts goes on later."""
    try:
        yield
    except Unavailable as error:
        if _OVERFLOW not in error.message:
            raise
        await asyncio.sleep(1)
