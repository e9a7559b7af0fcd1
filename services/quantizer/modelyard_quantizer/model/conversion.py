"""Tensors that transformers fuses or splits as it loads them, such as a layer's experts."""

import copy
from collections import defaultdict
from functools import partial
from typing import Any

import torch
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import (
    WeightConverter,
    WeightRenaming,
    dot_natural_key,
    rename_source_key,
)

from modelyard_quantizer.model.tensors import LazyTensor

# Each stored tensor of one conversion, with its name and the pattern that the name matched.
_Parts = list[tuple[str, str, LazyTensor]]


class Conversion:
    def __init__(self, network: Any) -> None:
        self._network = network
        self._state = network.state_dict()
        transforms = get_model_conversion_mapping(network)
        self._renamings = [transform for transform in transforms if isinstance(transform, WeightRenaming)]
        self._converters = [transform for transform in transforms if isinstance(transform, WeightConverter)]

    def locate(self, stored: str) -> tuple[str, bool]:
        name, pattern = self._rename(stored)
        return name, pattern is not None

    def convert(self, tensors: dict[str, LazyTensor]) -> dict[str, LazyTensor]:
        converted: dict[str, LazyTensor] = {}
        groups: defaultdict[str, _Parts] = defaultdict(list)
        for key in sorted(tensors, key=dot_natural_key):
            first, pattern = self._rename(key)
            if pattern is None:
                converted[key] = tensors[key]
            else:
                groups[first].append((key, pattern, tensors[key]))
        for first, parts in groups.items():
            _, pattern, tensor = parts[0]
            converter = next(each for each in self._converters if pattern in each.source_patterns)
            for target in converter.target_patterns:
                name = first.replace(converter.target_patterns[0], target)
                rows = partial(self._rows, converter, first, parts, name)
                converted[name] = LazyTensor(tuple(self._state[name].shape), tensor.dtype, rows)
        return converted

    def _rename(self, stored: str) -> tuple[str, str | None]:
        if stored in self._state:
            return stored, None
        prefix = self._network.base_model_prefix
        return rename_source_key(stored, self._renamings, self._converters, prefix, self._state)

    def _rows(self, converter: Any, first: str, parts: _Parts, name: str, start: int, stop: int) -> torch.Tensor:
        converter = copy.deepcopy(converter)
        for key, pattern, tensor in parts:
            converter.add_tensor(first, key, pattern, tensor.load)
        whole = converter.convert(first, model=self._network, config=self._network.config)[name]
        rows: torch.Tensor = (whole[0] if isinstance(whole, list) else whole)[start:stop]
        return rows
