"""YAML or JSON as people save it, read as plain data, or refused with the line and the cause."""

import json
from collections.abc import Collection
from typing import Any

import yaml

from modelyard import InvalidInput
from modelyard._domain.text import MAX_JSON_DEPTH, decode_text, pasting_fault

_MOST_VALUES = 10_000
_TOO_DEEP = f"it is nested deeper than {MAX_JSON_DEPTH} levels"
_TAG = "tag:yaml.org,2002:"
_TYPED = (f"{_TAG}bool", f"{_TAG}int", f"{_TAG}float")
_PLAIN = (*_TYPED, *(f"{_TAG}{name}" for name in ("str", "null", "timestamp", "value", "map", "seq")))


def read_document(data: bytes, text_keys: Collection[str]) -> Any:
    """Under `text_keys`, scalars stay as typed: a label `1.10` or `no`, or a revision `0123456`, is text."""
    text = decode_text(data)
    try:
        try:
            value = json.loads(text, object_pairs_hook=_without_repeats, parse_float=_Number, parse_int=_Number)
            return _json_value(value, text_keys)
        except ValueError as not_json:
            return _read_yaml(text, text_keys, not_json)
    except RecursionError:
        raise InvalidInput(_TOO_DEEP, code="too_deep") from None


class _Number(str):
    """A JSON number as it was typed."""


def _json_value(value: Any, text_keys: Collection[str], is_text: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _json_value(item, text_keys, is_text or key in text_keys) for key, item in value.items()}
    if isinstance(value, list):
        return [_json_value(item, text_keys, is_text) for item in value]
    if isinstance(value, _Number):
        return str(value) if is_text else json.loads(value)
    return json.dumps(value) if is_text and isinstance(value, bool) else value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise InvalidInput(f"the key {key} is given twice")
        fields[key] = value
    return fields


def _read_yaml(text: str, text_keys: Collection[str], not_json: ValueError) -> Any:
    try:
        values = [_Reader(text_keys).value(node) for node in yaml.compose_all(text, _Loader)]
    except yaml.YAMLError as error:
        if fault := pasting_fault(text):
            raise InvalidInput(fault, code="not_yaml") from None
        if text.lstrip().startswith("{"):
            raise InvalidInput(f"this is not JSON: {not_json}", code="not_json") from None
        raise InvalidInput(_describe(error), code="not_yaml") from None
    documents = [value for value in values if value is not None]
    if len(documents) != 1:
        raise InvalidInput(f"it holds {len(documents)} documents, and one is needed" if documents else "it is empty")
    return documents[0]


def _describe(error: yaml.YAMLError) -> str:
    if not (isinstance(error, yaml.MarkedYAMLError) and error.problem_mark):
        return f"this is not YAML: {str(error).splitlines()[0]}"
    problem = "YAML is indented with spaces, not tabs" if "'\\t'" in str(error.problem) else error.problem
    return f"line {error.problem_mark.line + 1}: {problem}"


class _Loader(yaml.SafeLoader):
    """Counts as it goes, because parsing a megabyte of values takes many seconds."""

    _values = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        is_key = isinstance(parent, yaml.MappingNode) and index is None
        self._values += not is_key
        if self._values > _MOST_VALUES:
            raise InvalidInput(f"it has over {_MOST_VALUES} values", code="too_large")
        return super().compose_node(parent, index)


class _Reader:
    """Walks the nodes itself, because PyYAML keeps the last of two equal keys and puts no bound on aliases."""

    def __init__(self, text_keys: Collection[str]) -> None:
        self._text_keys = text_keys
        self._values_left = _MOST_VALUES
        self._constructor = yaml.constructor.SafeConstructor()

    def value(self, node: yaml.Node, is_text: bool = False, depth: int = 0) -> Any:
        self._values_left -= 1
        if self._values_left < 0:
            raise InvalidInput(f"with its aliases expanded it has over {_MOST_VALUES} values", code="too_large")
        if depth > MAX_JSON_DEPTH:
            raise InvalidInput(_TOO_DEEP, code="too_deep")
        if node.tag not in _PLAIN:
            raise _at(node, f"the tag {node.tag.replace(_TAG, '!!')} is not supported")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, is_text, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, is_text, depth + 1) for item in node.value]
        if node.tag == f"{_TAG}null":
            return None
        return self._typed(node) if node.tag in _TYPED and not is_text else node.value

    def _typed(self, node: yaml.Node) -> Any:
        # YAML 1.1 reads 010 as 8, and 1:30 as 90. As text, the first is read as ten and the second is refused.
        if ":" in node.value or (node.value.isdigit() and node.value.startswith("0") and node.value != "0"):
            return node.value
        try:
            return self._constructor.construct_object(node)
        except (ValueError, LookupError):
            raise _at(node, f"this is not a valid {node.tag.removeprefix(_TAG)}") from None

    def _mapping(self, node: yaml.MappingNode, is_text: bool, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        fields: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _at(key, "a key must be plain text; put quotes around a value that starts with a brace")
            if key.value in fields:
                raise _at(key, f"the key {key.value} is given twice")
            value = self.value(item, is_text or key.value in self._text_keys, depth)
            if key.tag != f"{_TAG}merge":
                fields[key.value] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise _at(key, "only mappings can be merged with <<")
                merged = source | merged
        return merged | fields


def _at(node: yaml.Node, problem: str) -> InvalidInput:
    return InvalidInput(f"line {node.start_mark.line + 1}: {problem}")
