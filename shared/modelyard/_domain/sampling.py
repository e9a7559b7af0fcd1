"""A model's sampling defaults: the submission's, else the checkpoint's, else OpenAI's."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from modelyard._domain.errors import reasons_of
from modelyard._domain.submission import GenerationParams

OPENAI_SAMPLING: Mapping[str, float] = {
    "temperature": 1.0,
    "top_p": 1.0,
    "top_k": 0,
    "min_p": 0.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
    "repetition_penalty": 1.0,
}
# Each key of generation_config.json that is read, with its field.
_FIELDS = {name: name for name in OPENAI_SAMPLING} | {
    "max_new_tokens": "max_output_tokens",
    "stop_strings": "stopping_words",
}


def checkpoint_defaults(generation_config: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The `generation_params` that a generation_config.json gives, and a note on each value that cannot be used."""
    given = {field: generation_config[key] for key, field in _FIELDS.items() if generation_config.get(key) is not None}
    if generation_config.get("do_sample") is False:
        given["temperature"] = 0.0
    if isinstance(given.get("stopping_words"), str):
        given["stopping_words"] = [given["stopping_words"]]
    defaults, notes = {}, []
    for field, value in given.items():
        try:
            defaults[field] = getattr(GenerationParams.model_validate({field: value}), field)
        except ValidationError as error:
            notes.append(f"a value in generation_config.json is not used: {reasons_of(error)[0]}")
    return defaults, notes


def with_defaults(params: GenerationParams, checkpoint: Mapping[str, Any]) -> GenerationParams:
    """`params` with every sampling field set."""
    if params.best_of > 1 and checkpoint.get("temperature") == 0:  # Greedy candidates would all be the same.
        checkpoint = {field: value for field, value in checkpoint.items() if field != "temperature"}
    defaults = {**OPENAI_SAMPLING, **checkpoint}
    return params.model_copy(
        update={field: defaults[field] for field in defaults if getattr(params, field) in (None, [])}
    )
