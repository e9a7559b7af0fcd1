"""Merging a PEFT LoRA adapter into its base, a block of rows at a time."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass

import torch
from pydantic import BaseModel, ValidationError

from modelyard._domain.errors import InvalidInput, reasons_of
from modelyard_quantizer.intake.weights import WeightFiles
from modelyard_quantizer.model.tensors import LazyTensor

ADAPTER_CONFIG = "adapter_config.json"

_PART = re.compile(r"(.+)\.lora_(A|B|embedding_A|embedding_B|magnitude_vector)(?:\.default)?(?:\.weight)?")
_WRAPPERS = re.compile(r"^base_model\.model\.|(?<=\.)(base_layer|modules_to_save(\.default)?)\.")
# With these the adapter is not a plain difference from its base's own weights.
_UNMERGEABLE_OPTIONS = ("layer_replication", "alora_invocation_tokens", "target_parameters", "use_qalora", "lora_bias")
_BASE_CHANGING_STARTS = ("pissa", "olora", "corda", "loftq", "lora_ga")


class LoraConfig(BaseModel):
    base_model_name_or_path: str | None = None
    revision: str | None = None
    lora_alpha: float = 8
    alpha_pattern: dict[str, float] | None = None
    use_rslora: bool = False
    fan_in_fan_out: bool = False
    ensure_weight_tying: bool = False

    def scaling(self, module: str, rank: int) -> float:
        patterns = (self.alpha_pattern or {}).items()
        alpha = next((alpha for key, alpha in patterns if re.fullmatch(rf"(.*\.)?({key})", module)), self.lora_alpha)
        return alpha / (math.sqrt(rank) if self.use_rslora else rank)


@dataclass(frozen=True)
class Adapter:
    config: LoraConfig
    weights: WeightFiles

    @classmethod
    def of(cls, weights: WeightFiles) -> "Adapter":
        source = weights.source
        raw = source.read_json(ADAPTER_CONFIG)
        if (kind := raw.get("peft_type", "LORA")) != "LORA":
            raise _unmergeable(f"is of the kind {kind}, not LoRA")
        if option := next((option for option in _UNMERGEABLE_OPTIONS if raw.get(option)), None):
            raise _unmergeable(f"uses {option}")
        if (start := str(raw.get("init_lora_weights"))).startswith(_BASE_CHANGING_STARTS):
            raise _unmergeable(f"was initialised with {start}, which alters the base")
        try:
            config = LoraConfig.model_validate(raw)
            config.scaling("", 1)
        except ValidationError as error:
            raise source.damaged(ADAPTER_CONFIG, "; ".join(reasons_of(error))) from None
        except re.error as error:
            raise source.damaged(ADAPTER_CONFIG, f"alpha_pattern: {error}") from None
        return cls(config, weights)

    def changes(self, base: dict[str, LazyTensor], stored: dict[str, LazyTensor]) -> dict[str, LazyTensor]:
        """The tensors of `base` that the adapter's `stored` tensors replace or add to, as they become."""
        changed: dict[str, LazyTensor] = {}
        factors: defaultdict[str, dict[str, LazyTensor]] = defaultdict(dict)
        for key, tensor in stored.items():
            name = _WRAPPERS.sub("", key)
            if part := _PART.fullmatch(name):
                factors[part[1]][part[2]] = tensor
            elif ".original_module." not in name:
                changed[name] = tensor
        for name in (*changed, *(f"{module}.weight" for module in factors)):
            if name not in base:
                raise _unmergeable(f"changes {name}, which its base does not have")
        for module, parts in factors.items():
            name = f"{module}.weight"
            changed[name] = self._merged(module, changed.get(name, base[name]), parts)
        return changed

    def _merged(self, module: str, base: LazyTensor, parts: dict[str, LazyTensor]) -> LazyTensor:
        prefix = "embedding_" if "embedding_A" in parts else ""
        if not all(f"{prefix}{side}" in parts and len(parts[f"{prefix}{side}"].shape) == 2 for side in "AB"):
            raise _unmergeable(f"lacks one of the two matrices for {module}")
        left, right = parts[f"{prefix}B"].load().float(), parts[f"{prefix}A"].load().float()
        transposed = bool(prefix) or self.config.fan_in_fan_out
        if transposed:
            left, right = right.T, left.T
        if (len(left), right.shape[1]) != base.shape or left.shape[1] != len(right):
            message = f"the adapter does not fit its base: {module} is {list(base.shape)} there; check base_model"
            raise InvalidInput(message, code="adapter_mismatch")
        magnitude = parts["magnitude_vector"].load().float().reshape(-1, 1) if "magnitude_vector" in parts else None
        if magnitude is not None and transposed:
            raise _unmergeable(f"uses DoRA on {module}, which is not a linear layer")
        left = left * self.config.scaling(module, len(right))

        def rows(start: int, stop: int) -> torch.Tensor:
            # In double precision, so that the result does not depend on how the rows are split into blocks.
            merged = base.rows(start, stop).double().addmm_(left[start:stop].double(), right.double())
            if magnitude is not None:
                merged *= magnitude[start:stop] / merged.norm(dim=1, keepdim=True)
            return merged.to(base.dtype)

        return LazyTensor(base.shape, base.dtype, rows)


def _unmergeable(reason: str) -> InvalidInput:
    message = f"the adapter {reason}; check base_model, or merge it with PEFT and submit the result"
    return InvalidInput(message, code="unsupported_adapter")
