"""A caller's JSON schema, made ready to enforce."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from modelyard import InvalidInput, Unavailable
from modelyard_predictor.environment import child_environment

MAX_SCHEMA_BYTES = 2**16
# Free to choose its white space, a small model fills its whole reply with it.
_LAYOUT = {"x-guidance": {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}}
ANY_OBJECT = json.dumps({"type": "object"} | _LAYOUT)

_TRIAL_SECONDS = 60
_COMBINING = {"allOf", "anyOf", "oneOf", "$ref"}
_WITH_SCHEMAS = ("items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf")
_WITH_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")


def enforceable(schemas: Mapping[str, dict[str, Any]]) -> list[str]:
    """Each schema as the text that engines take. A refusal begins with that schema's key. It blocks."""
    texts = []
    for field, schema in schemas.items():
        if len(text := json.dumps(schema)) > MAX_SCHEMA_BYTES:
            raise _refusal(field, f"the schema is over the limit of {MAX_SCHEMA_BYTES} bytes")
        texts.append(json.dumps(_closed(json.loads(text)) | _LAYOUT))
    for field, fault in zip(schemas, _faults(tuple(texts)) if texts else (), strict=False):
        if fault:
            raise _refusal(field, f"this schema cannot be enforced: {fault}")
    return texts


def _closed(schema: dict[str, Any]) -> dict[str, Any]:
    """pydantic lets any other key into an object, and a model would invent some."""
    parts = list(_parts(schema))
    # The halves of an object that is described in two places would shut out each other's keys.
    if not any(len(part.keys() & {"properties", *_COMBINING}) > 1 or "allOf" in part for part in parts):
        for part in parts:
            match part.get("properties"), part.get("required", []):
                case dict(known), list(required) if all(str(name) in known for name in required):
                    part.setdefault("additionalProperties", False)
    return schema


def _parts(schema: object) -> Iterator[dict[str, Any]]:
    if isinstance(schema, list):
        for item in schema:
            yield from _parts(item)
    elif isinstance(schema, dict):
        yield schema
        yield from _parts([schema.get(keyword) for keyword in _WITH_SCHEMAS])
        yield from _parts(
            [list(named.values()) for named in map(schema.get, _WITH_NAMED_SCHEMAS) if type(named) is dict]
        )


@lru_cache(maxsize=64)
def _faults(schemas: tuple[str, ...]) -> list[str]:
    """A long chain of references overflows llguidance's stack, so a process that may die compiles them first."""
    try:
        trial = subprocess.run(
            [sys.executable, "-P", "-m", "modelyard_predictor.structured.trial"],
            input="\n".join(schemas),
            capture_output=True,
            text=True,
            env=child_environment(),
            timeout=_TRIAL_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Unavailable("the process that compiles schemas does not run") from None
    return [*map(json.loads, trial.stdout.splitlines()), "it is too complex"]


def _refusal(field: str, cause: str) -> InvalidInput:
    return InvalidInput(f"{field}: {cause}", code="unsupported_schema")
