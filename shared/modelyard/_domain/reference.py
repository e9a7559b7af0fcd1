"""What the original model does on a few short chats. The quantizer records it, and a model server is held to it."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime

from pydantic import BaseModel

REFERENCE_FILE = "reference.json"
# What `strftime_now` reads while the chats are rendered, so that a template that prints the date gives the same ids.
REFERENCE_TIME = datetime(2025, 1, 15, 12, tzinfo=UTC)
TOP_TOKENS = 8


class Position(BaseModel):
    """The token that follows the first `length` of a chat's `token_ids`."""

    length: int
    # The original's most likely tokens by id, best first, with their log probabilities, computed in float32.
    logprobs: dict[int, float]
    # The same for the artifact's safetensors. An engine that computes rightly gives these, but for its rounding.
    artifact_logprobs: dict[int, float]

    @property
    def artifact_distance(self) -> float:
        """What quantization alone costs here."""
        return distance(self.logprobs, self.artifact_logprobs)


class Chat(BaseModel):
    messages: list[dict[str, str]]
    # From `apply_chat_template` on the original files. None where they have no template that takes these messages.
    prompt_ids: list[int] | None
    # The prompt and the start of a reply, cut to fit the context.
    token_ids: list[int]
    # Empty where the model could not be run, and then `artifact.notes` says why.
    positions: list[Position]


class Reference(BaseModel):
    chats: list[Chat]
    # The one that gave `artifact_logprobs`.
    scheme: str = "none"


def distance(expected: Mapping[int, float], actual: Mapping[int, float]) -> float:
    """The probability, from 0 to 1, that the `expected` tokens gained or lost, as a share of what both gave them.

    Being a share, it is as keen on a flat distribution as on a peaked one. `actual` holds the most likely tokens
    only, so one that it lacks counts as no likelier than its last, and should be asked for with room to spare.
    """
    floor = min(actual.values(), default=-math.inf)
    pairs = [(math.exp(value), math.exp(actual.get(token, min(value, floor)))) for token, value in expected.items()]
    return sum(abs(p - q) for p, q in pairs) / sum(p + q for p, q in pairs)
