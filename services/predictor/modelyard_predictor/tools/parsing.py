"""The calls in a reply. What cannot be read as one stays text."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from modelyard import InvalidInput
from modelyard._domain.text import parse_json
from modelyard_predictor.tools.formats import CallFormat
from modelyard_predictor.tools.use import Call, Tool

# Takes a text, a response template and the tools. It raises `InvalidInput` for a text that it cannot parse.
ParseResponse = Callable[[str, dict[str, Any], list[Tool]], dict[str, Any]]
# Beyond this many calls in a reply, one that cannot be read makes text of those after it.
_MOST_SEPARATE_CALLS = 32


def parse_response(text: str, template: dict[str, Any], tools: list[Tool]) -> dict[str, Any]:
    # The import takes half a second, which a model that calls no tools should not pay.
    from transformers.utils import chat_parsing

    try:
        return chat_parsing.parse_response(text, template, prefix="", tools=list(tools))
    except (ValueError, KeyError, RecursionError) as error:
        raise InvalidInput(str(error)) from None


@dataclass(frozen=True)
class CallParser:
    form: CallFormat
    parse_response: ParseResponse = parse_response
    # The end token that the format's patterns expect, and that no reply's text has.
    ending: str = ""

    def parse(self, text: str, tools: Mapping[str, Tool]) -> tuple[list[Call], str]:
        """The calls, and the rest of the text. It blocks."""
        if found := self._all_or_none(text, tools):
            return found
        openings = self.form.openings
        # Without a tag, an object inside some other JSON would pass for a call.
        if not openings or any(opening.startswith("{") for opening in openings):
            return [], text
        parts = re.split(f"(?={'|'.join(map(re.escape, openings))})", text, maxsplit=_MOST_SEPARATE_CALLS)
        results = [self._all_or_none(part, tools) or ([], part) for part in parts]
        return [call for calls, _ in results for call in calls], "".join(rest for _, rest in results)

    def _all_or_none(self, text: str, tools: Mapping[str, Tool]) -> tuple[list[Call], str] | None:
        fields = {
            "tool_calls": self.form.field | {"repeats": True},
            "content": {"repeats": True, "join": "", "content_args": {"strip": False}},
        }
        template = {"start_anchor": "\0", "fields": fields}
        try:
            message = self.parse_response(text + self.ending, template, [*tools.values()])
            # A region of the text holds one call, or a list of them.
            found = chain(*(region if isinstance(region, list) else [region] for region in message["tool_calls"]))
            calls = [_call(each.get("function", each)) for each in found]
        except (InvalidInput, AttributeError, KeyError, TypeError, ValueError):
            return None
        rest = message.get("content", "").removesuffix(self.ending)
        return (calls, rest if rest.strip() else "") if calls and all(call.name in tools for call in calls) else None


def _call(function: dict[str, Any]) -> Call:
    arguments = function.get("arguments", function.get("parameters", {}))
    # Some models write the arguments as a string of JSON. Reading them again also finds half a surrogate pair.
    arguments = parse_json(arguments if isinstance(arguments, str) else json.dumps(arguments))
    if not isinstance(arguments, dict):
        raise ValueError("the arguments are not an object")
    return Call(str(function["name"]), json.dumps(arguments, ensure_ascii=False, allow_nan=False))
