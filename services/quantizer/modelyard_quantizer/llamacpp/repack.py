"""A GGUF with the artifact's own integers and scales: Q8_0 and Q4_0 are symmetric groups of 32 too."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from gguf import GGMLQuantizationType as GgmlType

from modelyard._domain.artifact_files import GGUF_FILE
from modelyard_quantizer.llamacpp import hyperparameters
from modelyard_quantizer.llamacpp.vocabulary import GgufVocabulary
from modelyard_quantizer.model.families import EMBEDDING, HEAD, Decoder
from modelyard_quantizer.model.tensors import LazyTensor, open_tensors
from modelyard_quantizer.progress import Meter, Report
from modelyard_quantizer.quantization.compressed import WEIGHTS_FILE
from modelyard_quantizer.quantization.grid import Grid, PackedWeight, Rounded

_BLOCK = 32
_QUANTIZED_TYPES = {8: GgmlType.Q8_0, 4: GgmlType.Q4_0}
_FLOAT_TYPES = {torch.bfloat16: GgmlType.BF16, torch.float16: GgmlType.F16, torch.float32: GgmlType.F32}


@dataclass(frozen=True)
class _Entry:
    type: GgmlType
    tensor: LazyTensor
    # A range of rows, in the GGUF's encoding.
    encode: Callable[[int, int], torch.Tensor]
    # Set where each head's rows must be reordered.
    head_size: int | None = None

    @property
    def bytes(self) -> int:
        block_weights, block_bytes = gguf.GGML_QUANT_SIZES[self.type]
        return math.prod(self.tensor.shape) // block_weights * block_bytes

    def blocks(self) -> Iterator[torch.Tensor]:
        for span in self.tensor.spans(multiple=self.head_size or 1):
            rows = self.encode(*span)
            if self.head_size:
                # transformers rotates the two halves of a head, and llama.cpp's Llama rotates neighbouring pairs.
                rows = rows.unflatten(0, (-1, 2, self.head_size // 2)).transpose(1, 2)
            yield rows.reshape(-1).view(torch.uint8)


def packing_obstacle(config: dict[str, Any]) -> str | None:
    """A checkpoint that arrives quantized can be repacked if it has the form that this quantizer writes."""
    if not (quantization := config.get("quantization_config")):
        return None
    groups = quantization.get("config_groups") or {}
    extras = [quantization.get(key) for key in ("transform_config", "kv_cache_scheme", "sparsity_config")]
    for group in groups.values():
        if not isinstance(group, dict):  # The name of a preset, with its targets.
            return "its quantization is given as a preset"
        weights = group.get("weights") or {}
        extras += [
            (group.get("format") or quantization.get("format")) != "pack-quantized",
            group.get("input_activations") or group.get("output_activations"),
            weights.get("num_bits") not in _QUANTIZED_TYPES or not weights.get("symmetric", True),
            (weights.get("group_size") or 1) % _BLOCK or weights.get("actorder") in (True, "group", "dynamic"),
        ]
    return "its quantization has no exact match in GGUF" if not groups or any(extras) else None


def write_gguf(folder: Path, decoder: Decoder, pre_tokenizer: str, adds_start_token: bool, report: Report) -> None:
    entries = _entries(open_tensors(folder / WEIGHTS_FILE), decoder)
    writer = gguf.GGUFWriter(folder / GGUF_FILE, hyperparameters.architecture(decoder))
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_file_type(_file_type(entries))
    hyperparameters.add_hyperparameters(writer, decoder)
    GgufVocabulary(folder).add_to(writer, decoder.vocab_size, pre_tokenizer, adds_start_token)
    writer.add_chat_template((folder / "chat_template.jinja").read_text(encoding="utf-8"))
    for name, entry in entries.items():
        writer.add_tensor_info(name, entry.tensor.shape, np.dtype(np.float32), entry.bytes, entry.type)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    finally:
        writer.close()
    # The library writes only whole tensors, so the data is appended here.
    meter = Meter(report, "repack", sum(entry.bytes for entry in entries.values()))
    with (folder / GGUF_FILE).open("ab") as file:
        for entry in entries.values():
            writer.write_padding(file, file.tell())
            for block in entry.blocks():
                meter.advance(file.write(block.numpy().data))
        writer.write_padding(file, file.tell())


def _file_type(entries: dict[str, _Entry]) -> gguf.LlamaFileType:
    """That of most of the layers' weights. Ollama and others show it as the model's quantization."""
    weights: Counter[GgmlType] = Counter()
    for name, entry in entries.items():
        weights[entry.type] += entry.tensor.size if name.startswith("blk.") else 0
    [(commonest, _)] = weights.most_common(1)
    return gguf.LlamaFileType.ALL_F32 if commonest == GgmlType.F32 else gguf.LlamaFileType[f"MOSTLY_{commonest.name}"]


def _entries(tensors: dict[str, LazyTensor], decoder: Decoder) -> dict[str, _Entry]:
    names = gguf.get_tensor_name_map(
        gguf.MODEL_ARCH[hyperparameters.architecture(decoder).upper()], decoder.num_hidden_layers
    )
    is_quantized = any(name.endswith("_packed") for name in tensors)
    entries = {}
    for name in decoder.shapes():
        if name == HEAD and decoder.tie_word_embeddings:
            continue
        rotated = hyperparameters.architecture(decoder) == "llama" and (".q_proj." in name or ".k_proj." in name)
        gguf_name = str(names.get_name(name, try_suffixes=(".weight", ".bias")))
        entries[gguf_name] = _Entry(*_encoding(tensors, name, is_quantized), decoder.head_size if rotated else None)
    if (divisors := hyperparameters.frequency_divisors(decoder)) is not None:
        tensor = LazyTensor(tuple(divisors.shape), torch.float32, lambda start, stop: divisors[start:stop])
        entries["rope_freqs.weight"] = _Entry(GgmlType.F32, tensor, tensor.rows)
    return entries


def _encoding(
    tensors: dict[str, LazyTensor], name: str, is_quantized: bool
) -> tuple[GgmlType, LazyTensor, Callable[[int, int], torch.Tensor]]:
    if f"{name}_packed" in tensors:
        weight = PackedWeight.of(tensors, name.removesuffix(".weight"))
        return _QUANTIZED_TYPES[weight.grid.bits], weight.dequantized(), lambda *span: _blocks(weight.rows(*span))
    tensor = tensors[name]
    if len(tensor.shape) == 1:
        return GgmlType.F32, tensor, lambda *span: tensor.rows(*span).float()
    # The head is read once for every token, so on a CPU its width sets much of the speed.
    if is_quantized and name in (EMBEDDING, HEAD) and tensor.shape[1] % _BLOCK == 0:
        return GgmlType.Q8_0, tensor, lambda *span: _blocks(Grid(8, _BLOCK).nearest(tensor.rows(*span)))
    return _FLOAT_TYPES[tensor.dtype], tensor, tensor.rows


def _blocks(rounded: Rounded) -> torch.Tensor:
    """Each block is a float16 scale and 32 values. Q4_0 puts the second sixteen in the high nibbles."""
    scales = rounded.scales.half().repeat_interleave(rounded.grid.group_size // _BLOCK, 1)
    values = rounded.integers.view(torch.uint8).unflatten(1, (-1, _BLOCK))
    if rounded.grid.bits == 4:
        low, high = (values + 8).chunk(2, 2)
        values = low | high << 4
    return torch.cat((scales.unsqueeze(2).view(torch.uint8), values), 2).flatten(1)
