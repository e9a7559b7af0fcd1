"""What a request lets a model do with its tools, and the calls that come of it."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

# As OpenAI's API and chat templates take it: {"type": "function", "function": {"name": ..., "parameters": ...}}.
Tool = dict[str, Any]


class Call(NamedTuple):
    name: str
    # JSON text.
    arguments: str


class CallDelta(NamedTuple):
    """More of a reply's newest call. One with an `id` begins the next."""

    arguments: str
    name: str = ""
    id: str = ""

    @classmethod
    def beginning(cls, call: Call) -> "CallDelta":
        return cls(call.arguments, call.name, f"call_{secrets.token_hex(12)}")


@dataclass(frozen=True)
class ToolUse:
    # Those that may be called, by name.
    tools: Mapping[str, Tool]
    # For each tool whose arguments must fit their schema, that schema.
    schemas: Mapping[str, str]
    is_required: bool
    is_parallel: bool
