"""Llama, Mistral, Qwen2 and Qwen3, described without transformers, which takes seconds to import."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from modelyard._domain.errors import InvalidInput, reasons_of
from modelyard_quantizer.model.tensors import Shape

EMBEDDING = "model.embed_tokens.weight"
HEAD = "lm_head.weight"

# What transformers assumes where a config is silent.
_QWEN = {"num_key_value_heads": 32, "max_position_embeddings": 32768, "sliding_window": 4096}
_DEFAULTS: dict[str, dict[str, int]] = {
    "llama": {"max_position_embeddings": 2048},
    "mistral": {"num_key_value_heads": 8, "max_position_embeddings": 131072, "sliding_window": 4096},
    "qwen2": _QWEN,
    "qwen3": {**_QWEN, "head_dim": 128},
}
FAMILIES = frozenset(_DEFAULTS)

_Size = Annotated[int, Field(gt=0, lt=2**32)]


class Rope(BaseModel, extra="allow"):
    rope_type: str
    rope_theta: float = Field(gt=0)
    factor: float | None = Field(None, gt=0)
    original_max_position_embeddings: _Size
    low_freq_factor: float = Field(1.0, gt=0)
    high_freq_factor: float = Field(4.0, gt=0)
    partial_rotary_factor: float | None = None


class Decoder(BaseModel, strict=True, protected_namespaces=()):
    """Strict, because transformers is: a size written as text would give an artifact that it cannot load."""

    model_type: str
    vocab_size: _Size
    hidden_size: _Size
    intermediate_size: _Size
    num_hidden_layers: int = Field(gt=0, le=512)
    num_attention_heads: _Size
    num_key_value_heads: _Size | None = None
    head_dim: _Size | None = None
    max_position_embeddings: _Size
    rms_norm_eps: float = 1e-6
    hidden_act: str = "silu"
    tie_word_embeddings: bool | None = False
    attention_bias: bool = False
    mlp_bias: bool = False
    sliding_window: int | None = None
    use_sliding_window: bool = False
    rope_parameters: Rope

    @classmethod
    def of(cls, config: dict[str, Any]) -> "Decoder":
        config = _DEFAULTS.get(config["model_type"], {}) | config
        try:
            return cls.model_validate(config | {"rope_parameters": _rope_parameters(config)})
        except ValidationError as error:
            raise InvalidInput([f"config.json: {reason}" for reason in reasons_of(error)], code="bad_config") from None

    @property
    def kv_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    def shapes(self) -> dict[str, Shape]:
        """Only for those in `FAMILIES`."""
        table = (self.vocab_size, self.hidden_size)
        layer = self._layer_shapes()
        layers = {f"model.layers.{i}.{name}": layer[name] for i in range(self.num_hidden_layers) for name in layer}
        return {EMBEDDING: table, **layers, "model.norm.weight": (self.hidden_size,), HEAD: table}

    def _layer_shapes(self) -> dict[str, Shape]:
        hidden, inner = self.hidden_size, self.intermediate_size
        queries, keys = self.num_attention_heads * self.head_size, self.kv_heads * self.head_size
        attention_bias = self.attention_bias and self.model_type in ("llama", "qwen3")
        qkv_bias = attention_bias or self.model_type == "qwen2"
        mlp_bias = self.mlp_bias and self.model_type == "llama"
        linears = {
            "self_attn.q_proj": (queries, hidden, qkv_bias),
            "self_attn.k_proj": (keys, hidden, qkv_bias),
            "self_attn.v_proj": (keys, hidden, qkv_bias),
            "self_attn.o_proj": (hidden, queries, attention_bias),
            "mlp.gate_proj": (inner, hidden, mlp_bias),
            "mlp.up_proj": (inner, hidden, mlp_bias),
            "mlp.down_proj": (hidden, inner, mlp_bias),
        }
        shapes: dict[str, Shape] = {"input_layernorm.weight": (hidden,), "post_attention_layernorm.weight": (hidden,)}
        if self.model_type == "qwen3":
            shapes |= {"self_attn.q_norm.weight": (self.head_size,), "self_attn.k_norm.weight": (self.head_size,)}
        for name, (rows, columns, has_bias) in linears.items():
            shapes[f"{name}.weight"] = (rows, columns)
            if has_bias:
                shapes[f"{name}.bias"] = (rows,)
        return shapes


def _rope_parameters(config: dict[str, Any]) -> object:
    """The old and the new spellings, merged with the precedence that transformers gives them."""
    given = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if not isinstance(given, dict):
        return given
    defaults = {
        "rope_type": given.get("type", "default"),
        "rope_theta": config.get("rope_theta") or 10000.0,
        "partial_rotary_factor": config.get("partial_rotary_factor"),
        "original_max_position_embeddings": config["max_position_embeddings"],
    }
    original = config.get("original_max_position_embeddings")
    return defaults | given | ({"original_max_position_embeddings": original} if original else {})
