"""A PEFT adapter's config, and what can be refused from it alone."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, NonNegativeInt, ValidationError

from modelyard._checkpoint.files import ADAPTER_CONFIG
from modelyard._domain.errors import InvalidInput, reasons_of
from modelyard_quantizer.intake.weights import WeightFiles

# With these the adapter depends on the input, or on a quantized base, so that no weights compute the same.
_UNMERGEABLE_OPTIONS = ("alora_invocation_tokens", "arrow_config", "use_qalora")
# These alter the base by chance, or by data that is not saved with the adapter.
_UNREPEATABLE_STARTS = ("pissa_niter", "corda", "astra", "loftq", "lora_ga")


class AdapterConfig(BaseModel, extra="allow"):
    """The options that are read here. PEFT reads the rest."""

    base_model_name_or_path: str | None = None
    revision: str | None = None
    task_type: str | None = None
    init_lora_weights: bool | str = True
    modules_to_save: list[str] | None = None
    ensure_weight_tying: bool = False
    lora_bias: bool = False
    layer_replication: list[tuple[NonNegativeInt, NonNegativeInt]] | None = None


@dataclass(frozen=True)
class Adapter:
    config: AdapterConfig
    weights: WeightFiles

    @classmethod
    def of(cls, weights: WeightFiles) -> "Adapter":
        source = weights.source
        raw: dict[str, Any] = source.read_json(ADAPTER_CONFIG)
        if (kind := raw.get("peft_type", "LORA")) != "LORA":
            raise unmergeable(f"is of the kind {kind}, not LoRA")
        if option := next((option for option in _UNMERGEABLE_OPTIONS if raw.get(option)), None):
            raise unmergeable(f"uses {option}")
        if (start := str(raw.get("init_lora_weights"))).startswith(_UNREPEATABLE_STARTS):
            raise unmergeable(f"was initialised with {start}, which alters the base in a way that cannot be repeated")
        try:
            return cls(AdapterConfig.model_validate(raw), weights)
        except ValidationError as error:
            raise source.damaged(ADAPTER_CONFIG, "; ".join(reasons_of(error))) from None


def unmergeable(reason: str) -> InvalidInput:
    message = (
        f"the adapter {reason}; check base_model, or merge it with PEFT and submit the result "
        "(with adapter_merged, if the adapter's files stay beside it)"
    )
    return InvalidInput(message, code="unsupported_adapter")
