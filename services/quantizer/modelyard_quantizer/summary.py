"""What the quantizer found and did. It is kept in the manifest, so that a reused artifact can be announced again."""

from typing import Any

from pydantic import BaseModel

from modelyard._domain.record import Artifact
from modelyard._domain.verdicts import FidelityVerdict
from modelyard._store.manifest import Manifest


class Fidelity(BaseModel):
    mean_kl: float
    top1_agreement: float
    tokens: int

    def verdict(self, max_kl: float | None) -> FidelityVerdict:
        if max_kl is None or self.mean_kl <= max_kl:
            return FidelityVerdict(outcome="passed", **self.model_dump())
        reason = f"mean KL {self.mean_kl:.3g} is over the limit of {max_kl:g}; use more bits, or raise max_kl"
        return FidelityVerdict(outcome="failed", reason=reason, **self.model_dump())


class Summary(BaseModel):
    scheme: str = "none"
    engine: str = "transformers"
    bits_per_weight: float | None = None
    quantized_share: float | None = None
    bits_per_byte: float | None = None
    architecture: str
    parameters: int
    context_tokens: int | None
    serving_bytes: int
    kv_bytes_per_token: int
    state_bytes: int | None = None
    generation_defaults: dict[str, Any] = {}
    notes: list[str]
    fidelity: Fidelity | None = None
    ollama_template: str | None = None

    def artifact(self, uri: str, revision: str | None, manifest: Manifest, source_notes: list[str]) -> Artifact:
        found = self.model_dump(exclude={"fidelity", "ollama_template"}) | {"notes": [*source_notes, *self.notes]}
        found["weight_bytes"] = sum(file.bytes for file in manifest.files if file.name.endswith(".safetensors"))
        return Artifact(
            uri=uri, revision=revision, bytes=manifest.total_bytes, manifest_sha256=manifest.sha256, **found
        )
