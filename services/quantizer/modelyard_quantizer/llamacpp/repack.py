"""An artifact's weights, tokenizer and config, written as a GGUF."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from gguf import GGMLQuantizationType as GgmlType

from modelyard._domain.artifact_files import GGUF_FILE
from modelyard_quantizer.llamacpp import Unservable
from modelyard_quantizer.llamacpp.entry import BLOCK, QUANTIZED_TYPES, Entry
from modelyard_quantizer.llamacpp.family import Family
from modelyard_quantizer.llamacpp.vocabulary import GgufVocabulary
from modelyard_quantizer.model.tensors import LazyTensor, open_tensors
from modelyard_quantizer.progress import Meter, Report
from modelyard_quantizer.quantization.compressed import WEIGHTS_FILE

# By their names in the GGUF. Several under one name are a layer's experts, and make one tensor.
_Stacks = dict[str, list[Entry]]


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
            weights.get("num_bits") not in QUANTIZED_TYPES or not weights.get("symmetric", True),
            (weights.get("group_size") or 1) % BLOCK or weights.get("actorder") in (True, "group", "dynamic"),
        ]
    return "its quantization has no exact match in GGUF" if not groups or any(extras) else None


def write_gguf(folder: Path, family: Family, pre_tokenizer: str, adds_start_token: bool, report: Report) -> None:
    stacks = _stacks(open_tensors(folder / WEIGHTS_FILE), family)
    writer = gguf.GGUFWriter(folder / GGUF_FILE, family.architecture)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_file_type(_file_type(stacks))
    family.add_hyperparameters(writer)
    GgufVocabulary(folder).add_to(writer, family.decoder.vocab_size, pre_tokenizer, adds_start_token)
    writer.add_chat_template((folder / "chat_template.jinja").read_text(encoding="utf-8"))
    for name, (first, *others) in stacks.items():
        shape = (1 + len(others), *first.tensor.shape) if others else first.tensor.shape
        writer.add_tensor_info(name, shape, np.dtype(np.float32), (1 + len(others)) * first.bytes, first.type)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    finally:
        writer.close()
    # The library writes only whole tensors, so the data is appended here.
    meter = Meter(report, "repack", sum(entry.bytes for stack in stacks.values() for entry in stack))
    with (folder / GGUF_FILE).open("ab") as file:
        for stack in stacks.values():
            writer.write_padding(file, file.tell())
            for block in (block for entry in stack for block in entry.blocks()):
                meter.advance(file.write(block.numpy().data))
        writer.write_padding(file, file.tell())


def _file_type(stacks: _Stacks) -> gguf.LlamaFileType:
    """That of most of the layers' weights. Ollama and others show it as the model's quantization."""
    weights: Counter[GgmlType] = Counter()
    for name, stack in stacks.items():
        weights[stack[0].type] += len(stack) * stack[0].tensor.size if name.startswith("blk.") else 0
    [(commonest, _)] = weights.most_common(1)
    return gguf.LlamaFileType.ALL_F32 if commonest == GgmlType.F32 else gguf.LlamaFileType[f"MOSTLY_{commonest.name}"]


def _stacks(tensors: dict[str, LazyTensor], family: Family) -> _Stacks:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.architecture.upper()], family.decoder.num_hidden_layers)
    is_quantized = any(name.endswith("_packed") for name in tensors)
    stacks: _Stacks = defaultdict(list)
    for name in family.layout.shapes:
        if name in family.layout.ties:
            continue
        if (gguf_name := names.get_name(family.renamed(name), try_suffixes=(".weight", ".bias"))) is None:
            raise Unservable(f"a GGUF has no place for {name}")
        stacks[gguf_name].append(family.adapted(name, Entry.of(tensors, name, is_quantized)))
    if any(entry.type != stack[0].type for stack in stacks.values() for entry in stack):
        raise Unservable("a layer's experts are not all stored in one type")
    return stacks | {name: [_computed(values)] for name, values in family.computed_tensors().items()}


def _computed(values: torch.Tensor) -> Entry:
    return Entry.of_floats(LazyTensor(tuple(values.shape), values.dtype, lambda start, stop: values[start:stop]))
