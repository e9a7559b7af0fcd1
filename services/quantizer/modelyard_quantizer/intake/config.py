"""config.json: what can be refused from it alone, and what must not reach a model server."""

from typing import Any

from modelyard._checkpoint.source import Source
from modelyard._domain.errors import InvalidInput
from modelyard_quantizer.intake.multimodal import text_model_config
from modelyard_quantizer.model.families import FAMILIES
from modelyard_quantizer.model.layout import Purpose

# Each of these makes transformers load code or a file that the repo names.
_UNSAFE_KEYS = {"auto_map", "custom_pipelines", "attn_implementation", "experts_implementation", "transformers_weights"}
_WANTED = {"generate": "a causal language model", "classify": "a sequence classifier"}


def read_config(
    source: Source, purpose: Purpose, *, gets_a_head: bool = False
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The config as it was saved, and that of the model to serve. `gets_a_head`: an adapter brings the classifier."""
    saved = source.read_json("config.json")
    if not isinstance(saved.get("model_type"), str):
        raise source.damaged("config.json", "it names no model_type")
    text = text_model_config(without_unsafe_keys(saved)) if purpose == "generate" else None
    config = text or saved
    _check_architecture(source.name, config | {"architectures": None} if gets_a_head else config, purpose)
    _check_quantization(source.name, saved)
    pad, rows = config.get("pad_token_id"), config.get("vocab_size")
    if isinstance(pad, int) and isinstance(rows, int) and not 0 <= pad < rows:
        config["pad_token_id"] = None  # transformers could not even build the embedding.
    return without_unsafe_keys(saved), without_unsafe_keys(config)


def without_unsafe_keys(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        key: without_unsafe_keys(value) if isinstance(value, dict) else value
        for key, value in settings.items()
        if key not in _UNSAFE_KEYS and not key.startswith("_")
    }


def _check_architecture(name: str, config: dict[str, Any], purpose: Purpose) -> None:
    model_type, listed = config["model_type"], config.get("architectures")
    saved_as = str(listed[0]) if isinstance(listed, list) and listed else None
    native = _native_class(model_type, purpose)
    if native and (saved_as is None or saved_as.lower() == native.lower()):
        return
    if "auto_map" in config:
        message = f"{name} needs its own code ({saved_as or model_type}), and remote code is never run"
        raise InvalidInput(message, code="remote_code")
    # Trainers and old releases have their own names for the same class, such as GPT2DoubleHeadsModel.
    if native and purpose == "generate" and any(part in str(saved_as) for part in ("CausalLM", "LMHead", "Heads")):
        return
    if not native and not _is_known(model_type):
        message = f"{name} has the model_type {model_type}, which this version of transformers does not know"
        raise InvalidInput(message, code="unknown_architecture")
    raise InvalidInput(
        f"{name} is not {_WANTED[purpose]}: it is a {saved_as or model_type}", code="wrong_kind_of_model"
    )


def _native_class(model_type: str, purpose: Purpose) -> str | None:
    if purpose == "generate" and model_type in FAMILIES:
        return f"{model_type}ForCausalLM"
    from transformers.models.auto import modeling_auto as auto

    if purpose == "classify":
        return auto.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES.get(model_type)
    return auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(model_type)


def _is_known(model_type: str) -> bool:
    from transformers import CONFIG_MAPPING

    return model_type in CONFIG_MAPPING


def _check_quantization(name: str, config: dict[str, Any]) -> None:
    # MLX writes `quantization`.
    if not (settings := config.get("quantization_config") or config.get("quantization")):
        return
    method = settings.get("quant_method") if isinstance(settings, dict) else None
    if method != "compressed-tensors":
        message = (
            f"{name} is already quantized with {method or 'an unknown method'}, which cannot be served; "
            "submit the original weights"
        )
        raise InvalidInput(message, code="already_quantized")
