"""Mixtures of experts, with each expert as three linear layers, which is how vLLM and llm-compressor store them.

transformers stacks a layer's experts in two tensors, and compressed-tensors has no format for those.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from modelyard_quantizer.model.layout import Layout
from modelyard_quantizer.model.tensors import LazyTensor, Shape

_GATE_AND_UP, _DOWN = ".experts.gate_up_proj", ".experts.down_proj"


@dataclass(frozen=True)
class ExpertNames:
    # What transformers calls `mlp`.
    block: str
    gate: str
    up: str
    down: str

    def layout(self, stacked: Layout) -> Layout:
        shapes: dict[str, Shape] = {}
        experts = []
        for name, shape in stacked.shapes.items():
            parts: dict[str, Shape] = {
                part: (stop - start, shape[2]) for part, _, start, stop in self._parts(name, shape)
            }
            shapes |= parts or {self._stored(name): shape}
            experts += [part.removesuffix(".weight") for part in parts]
        routers = [name.removesuffix(".weight") for name in shapes if name.endswith(".gate.weight")]
        return replace(
            stacked,
            shapes=shapes,
            linears=[*stacked.linears, *experts],
            kept_linears=[*stacked.kept_linears, *routers],
            experts=experts,
            locate=lambda name: (name, False),
            convert=dict,
        )

    def tensors(self, tensors: Mapping[str, LazyTensor]) -> dict[str, LazyTensor]:
        """A trainer may have saved them either way."""
        apart: dict[str, LazyTensor] = {}
        for name, tensor in tensors.items():
            parts = {part: _slice(tensor, *place) for part, *place in self._parts(name, tensor.shape)}
            apart |= parts or {self._stored(name): tensor}
        return apart

    def _stored(self, name: str) -> str:
        # A checkpoint of the bare model leaves out the first part of each name.
        return (f"model.{name}" if name.startswith("layers.") else name).replace(".mlp.", f".{self.block}.")

    def _parts(self, name: str, shape: Shape) -> Iterator[tuple[str, int, int, int]]:
        """Of a stacked tensor: each part's name, its expert, and its rows."""
        if len(shape) != 3 or not name.endswith((_GATE_AND_UP, _DOWN)):
            return
        prefix = self._stored(name).rpartition(".")[0]
        parts = (self.down,) if name.endswith(_DOWN) else (self.gate, self.up)
        height = shape[1] // len(parts)
        for expert in range(shape[0]):
            for index, part in enumerate(parts):
                yield f"{prefix}.{expert}.{part}.weight", expert, index * height, (index + 1) * height


EXPERT_NAMES = {
    "mixtral": ExpertNames("block_sparse_moe", "w1", "w3", "w2"),
    "qwen3_moe": ExpertNames("mlp", "gate_proj", "up_proj", "down_proj"),
}


def _slice(stacked: LazyTensor, expert: int, first: int, last: int) -> LazyTensor:
    matrix = stacked.matrix(expert)
    return LazyTensor((last - first, matrix.shape[1]), matrix.dtype, lambda *at: matrix.rows(*(first + n for n in at)))
