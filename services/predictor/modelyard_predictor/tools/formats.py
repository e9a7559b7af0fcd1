"""How each family of models writes a tool call. Reading one is the work of transformers' response parser."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from modelyard_predictor.tools.use import Call


@dataclass(frozen=True)
class CallFormat:
    # Any of these begins the calls of a reply. With none, they may begin anywhere.
    openings: tuple[str, ...]
    # The `tool_calls` field of a response template.
    field: dict[str, Any]
    # What stands around the name and the JSON arguments of a call that the predictor writes for the model.
    before_name: str = '<tool_call>\n{"name": "'
    before_arguments: str = '", "arguments":'
    after_arguments: str = "}\n</tool_call>"
    # Another call may follow one that was written so.
    is_parallel: bool = True
    # It ends a reply that has a call, though the model's files may not say so.
    end_token: str = ""
    # `field` came with the model, so its patterns may run for ever.
    is_shipped: bool = False

    def header(self, name: str) -> str:
        return self.before_name + name + self.before_arguments

    def written(self, call: Call) -> str:
        space = " " if self.before_arguments.endswith(":") else ""
        return self.header(call.name) + space + call.arguments + self.after_arguments


_NAMED = {"function": {"name": "{name}", "arguments": "{content}"}}
_WHOLE = {"function": "{content}"}

HERMES = CallFormat(
    ("<tool_call>",),
    {"open": "<tool_call>", "close_pattern": r"(?<=\}\s*)</tool_call>", "content": "json", "transform": _WHOLE},
)
_QWEN_XML = CallFormat(
    ("<tool_call>",),
    {
        "open_pattern": r"<tool_call>\s*<function=(?P<name>[^>\s]+)>",
        "close_pattern": r"(?P<end></tool_call>)",
        "content": "xml-inline",
        "content_args": {"tag_pattern": r"<parameter=(?P<key>[^>\n]+)>\n?(?P<value>.*?)\n?</parameter>"},
        # Asking for its end fails a call that was cut off, which would otherwise only lack some arguments.
        "transform": _NAMED | {"end": "{end}"},
    },
)
_LLAMA_3 = CallFormat(
    ("<|python_tag|>", '{"name"', '{"type": "function"'),
    {
        "open_pattern": r"(<\|python_tag\|>\s*)?(?=\{)",
        "close_pattern": r'(?<=\})[\s;]*(?=\{"(name|type)")',
        "content": "json",
        "transform": _WHOLE,
    },
    before_name='{"name": "',
    before_arguments='", "parameters":',
    after_arguments="}",
    is_parallel=False,
    end_token="<|eom_id|>",
)
_MISTRAL_LIST = CallFormat(
    ("[TOOL_CALLS]",),
    {
        "open": "[TOOL_CALLS]",
        "content": "json",
        "transform": {"function": {"name": "{name}", "arguments": "{arguments}"}},
        "transform_each": True,
    },
    before_name='[TOOL_CALLS] [{"name": "',
    after_arguments="}]",
    is_parallel=False,
)
_MISTRAL = CallFormat(
    ("[TOOL_CALLS]",),
    {
        "open_pattern": r"\[TOOL_CALLS\]\s*(?P<name>[^\[\s]+)(\[CALL_ID\]\w*)?\[ARGS\]",
        "close_pattern": r"(?=\[TOOL_CALLS\])",
        "content": "json",
        "transform": _NAMED,
    },
    before_name="[TOOL_CALLS]",
    before_arguments="[ARGS]",
    after_arguments="",
)
_GPT_OSS = CallFormat(
    ("to=functions.",),
    {
        "open_pattern": r"to=functions\.(?P<name>[^\s<]+)([\w ]|<\|channel\|>|<\|constrain\|>)*<\|message\|>",
        "close": ["<|call|>", "<|end|>"],
        "content": "json",
        "transform": _NAMED,
    },
    before_name="<|channel|>commentary to=functions.",
    before_arguments=" <|constrain|>json<|message|>",
    after_arguments="<|call|>",
    is_parallel=False,
    end_token="<|call|>",
)
# Each with a sign of it in a chat template. The first that is found counts.
_KNOWN = {
    "<|channel|>": _GPT_OSS,
    "<function=": _QWEN_XML,
    "<tool_call>": HERMES,
    "[ARGS]": _MISTRAL,
    "[TOOL_CALLS]": _MISTRAL_LIST,
    "<|start_header_id|>": _LLAMA_3,
}
# The tags of these formats, in case a tokenizer has them as tokens.
TAGS = (
    *("<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>", "<|python_tag|>"),
    *("[TOOL_CALLS]", "[CALL_ID]", "[ARGS]", "<|call|>"),
)


def shipped_field(tokenizer_config: dict[str, Any]) -> dict[str, Any] | None:
    match tokenizer_config.get("response_template"):
        case {"fields": {"tool_calls": dict(field)}}:
            return field
    return None


def spelled_out(patterns: object) -> str:
    """JSON that holds regular expressions, as text in which the tokens that they name can be found."""
    return json.dumps(patterns, ensure_ascii=False).replace('\\"', '"').replace("\\\\", "")


def call_format(chat_template: str, shipped: dict[str, Any] | None, added_tokens: Collection[str]) -> CallFormat:
    """That of a model whose own template shows it the tools."""
    known = next((form for sign, form in _KNOWN.items() if sign in chat_template), HERMES)
    if shipped is None or known is _GPT_OSS:
        return known
    return replace(known, field=shipped, openings=_openings(shipped, added_tokens), is_shipped=True)


def _openings(field: dict[str, Any], added_tokens: Collection[str]) -> tuple[str, ...]:
    if literals := field.get("open"):
        return tuple(map(str, literals)) if isinstance(literals, list) else (str(literals),)
    # A pattern that begins with a token is not run until that token has come.
    pattern = spelled_out(re.sub(r"\\[sn]", "", str(field.get("open_pattern")))).lstrip('"(?:*+')
    tokens = tuple(token for token in added_tokens if token.strip() and token in pattern)
    return tokens if pattern.startswith(tokens) else ()
