"""From a config to its layout: directly for the known families, and through transformers for any other."""

from typing import Any

from modelyard_quantizer.model.families import EMBEDDING, FAMILIES, HEAD, Decoder
from modelyard_quantizer.model.layout import Layout, Purpose


def layout_of(config: dict[str, Any], purpose: Purpose) -> Layout:
    if purpose == "generate" and config["model_type"] in FAMILIES:
        return _family_layout(Decoder.of(config))
    from modelyard_quantizer.model.meta_model import traced_layout

    return traced_layout(config, purpose)


def with_defaults(config: dict[str, Any]) -> dict[str, Any]:
    """With all that transformers assumes where a config is silent. `Decoder` knows that for its own families."""
    if config["model_type"] in FAMILIES:
        return config
    from modelyard_quantizer.model.meta_model import parse_config

    return dict(parse_config(config).to_dict())


def _family_layout(decoder: Decoder) -> Layout:
    shapes = decoder.shapes()
    return Layout(
        architecture=f"{decoder.model_type.capitalize()}ForCausalLM",
        shapes=shapes,
        ties={HEAD: EMBEDDING} if decoder.tie_word_embeddings else {},
        linears=[name.removesuffix(".weight") for name in shapes if name.endswith("_proj.weight")],
        kept_linears=[HEAD.removesuffix(".weight")],
        embedding=EMBEDDING,
        context_tokens=decoder.max_position_embeddings,
        kv_values_per_token=2 * decoder.num_hidden_layers * decoder.kv_heads * decoder.head_size,
        locate=lambda name: (f"model.{name}" if f"model.{name}" in shapes else name, False),
    )
