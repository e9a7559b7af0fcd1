"""Before it serves, a predictor compares its prompts and its running engine with the artifact's reference."""

import math
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from statistics import fmean

import structlog
from pydantic import ValidationError

from modelyard import InvalidInput
from modelyard._domain.errors import reasons_of
from modelyard._domain.reference import REFERENCE_FILE, Chat, Reference, distance
from modelyard._domain.serving import ENGINE_DIFFERS, MODEL_DIFFERS, PredictorSpec
from modelyard_predictor.engines.interface import Engine, Piece, Sampling
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.prompts.prompter import Prompter

log = structlog.get_logger()

# Between what rounding gives and what a fault does: docs/benchmarks.md has both.
MAX_DISTANCE = 0.15
_WIDEST_LIMIT = 0.4
_TOKENS_ASKED = 20


async def check_reference(artifact: Artifact, prompter: Prompter, engine: Engine, spec: PredictorSpec) -> None:
    """Raises `InvalidInput` unless this is the model that was submitted."""
    reference = read_reference(artifact)
    for chat in reference.chats:
        _check_prompt(chat, prompter)
    if (found := await engine_distance(engine, reference.chats)) is None:
        return
    log.info("compared with the reference", engine=engine.name, distance=round(found, 4))
    if found > (limit := distance_limit(reference)):
        cause = (
            f"{engine.name} gives other next-token probabilities than the model's weights do: "
            f"they differ by {found:.0%} on the reference chats, and the limit is {limit:.0%}"
        )
        if spec.engine is None and engine.name != "transformers":
            raise InvalidInput(cause, code=ENGINE_DIFFERS)
        advice = "" if engine.name == "transformers" else "; use a serving class that names another engine, or none"
        raise InvalidInput(cause + advice, code=MODEL_DIFFERS)


def distance_limit(reference: Reference) -> float:
    """An engine rounds to about 8 bits, so a model that such rounding moves far, such as a broken one, gets room."""
    distances = [position.artifact_distance for chat in reference.chats for position in chat.positions]
    rounding = fmean(distances) if reference.scheme == "w8" and distances else 0.0
    return min(max(MAX_DISTANCE, 2 * rounding), _WIDEST_LIMIT)


def read_reference(artifact: Artifact) -> Reference:
    try:
        return Reference.model_validate_json((artifact.folder / REFERENCE_FILE).read_bytes())
    except FileNotFoundError:
        return Reference(chats=[])
    except ValidationError as error:
        message = f"the artifact's {REFERENCE_FILE} cannot be read: {reasons_of(error)[0]}"
        raise InvalidInput(message, code="bad_artifact") from None


async def engine_distance(engine: Engine, chats: Sequence[Chat]) -> float | None:
    """From 0 to 1. The artifact's own weights are the standard, as the fidelity check has weighed their loss."""
    distances = []
    for chat in chats:
        # transformers has no prompt cache, and is what computed the reference.
        for position in chat.positions[-1:] if engine.name == "transformers" else chat.positions:
            # A class may cap the context below the length of a chat.
            if position.length + 1 < engine.context_tokens:
                served = await _next_logprobs(engine, chat.token_ids[: position.length])
                is_broken = not served or any(map(math.isnan, served.values()))
                distances.append(1.0 if is_broken else distance(position.artifact_logprobs, served))
    return fmean(distances) if distances else None


async def _next_logprobs(engine: Engine, prompt: list[int]) -> Mapping[int, float]:
    pieces: list[Piece] = []
    await engine.generate(prompt, Sampling(max_tokens=1, top_logprobs=_TOKENS_ASKED), 1, pieces.append)
    return next((entry.top for piece in pieces for entry in piece.logprobs), {})


def _check_prompt(chat: Chat, prompter: Prompter) -> None:
    if chat.prompt_ids is None or (ours := prompter.of_reference(chat.messages)) in (None, chat.prompt_ids):
        return
    assert ours is not None
    at = next(index for index, (one, other) in enumerate(zip_longest(ours, chat.prompt_ids)) if one != other)
    message = (
        f"a chat's prompt is not the one that the model's own tokenizer writes: from token {at} on, "
        f"it has the ids {ours[at : at + 8]} in place of {chat.prompt_ids[at : at + 8]}; "
        "a submission with a formatter does without the chat template"
    )
    raise InvalidInput(message, code=MODEL_DIFFERS)
