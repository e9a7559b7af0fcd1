"""The model's own chat template, and messages in a form that it shows in full. Every call blocks."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from modelyard import InvalidInput
from modelyard_predictor.prompts.messages import SYSTEM_ROLES, Message, arrangements
from modelyard_predictor.prompts.sandbox import Sandbox
from modelyard_predictor.prompts.tool_messages import histories
from modelyard_predictor.tools.use import Tool

# Digits, which no change of case or escaping alters.
TRACER = "73019462855{:04}"


class ChatTemplate:
    def __init__(self, source: str, named_tokens: dict[str, str]) -> None:
        self._source = source
        self._named_tokens = named_tokens
        self._sandbox = Sandbox(source)

    @cached_property
    def shows_tools(self) -> bool:
        name = TRACER.format(0)
        parameters = {"type": "object", "properties": {"a": {"type": "string", "description": "a"}}, "required": ["a"]}
        tool = {"type": "function", "function": {"name": name, "description": "a", "parameters": parameters}}
        try:
            return name in self._render([{"role": "user", "content": "Hi"}], {"tools": [tool]})
        except InvalidInput:
            return False

    @cached_property
    def _needs_parts(self) -> bool:
        """Llama Guard 3-1B's, like some of multimodal models, passes in silence over content that is a string."""

        def shows(message: Message) -> bool:
            try:
                return TRACER.format(0) in self.render_as_given([message], {})
            except InvalidInput as refusal:
                if refusal.code != "template_refused":
                    raise
                return False

        message = {"role": "user", "content": TRACER.format(0)}
        return not shows(message) and shows(_in_parts(message))

    def render(self, messages: list[Message], kwargs: Mapping[str, object]) -> str:
        """With the messages rearranged no more than it takes for the template to accept them and show them all."""
        if "developer" not in self._source:  # OpenAI's newer name for the system role.
            messages = [each | {"role": "system"} if each["role"] == "developer" else each for each in messages]
        incomplete, refusals = [], []
        for arranged in (each for history in histories(messages) for each in arrangements(history)):
            try:
                text = self._render(arranged, kwargs)
                if self._shows_all_of(arranged, kwargs):
                    return text
                incomplete.append(text)
            except InvalidInput as refusal:
                if refusal.code != "template_refused":
                    raise
                refusals.append(refusal)
        if not incomplete:
            raise refusals[-1]
        return incomplete[0]

    def _render(self, messages: list[Message], kwargs: Mapping[str, object]) -> str:
        return self.render_as_given([*map(_in_parts, messages)] if self._needs_parts else messages, kwargs)

    def render_as_given(
        self, messages: list[Message], kwargs: Mapping[str, object], now: datetime | None = None
    ) -> str:
        given = {"messages": messages, "add_generation_prompt": True, "tools": None, "documents": None}
        variables = {**given, **self._named_tokens, **kwargs}
        return str(self._sandbox.run("render", variables, (now or datetime.now().astimezone()).isoformat()))

    def parse_response(self, text: str, response_template: dict[str, Any], tools: Sequence[Tool]) -> dict[str, Any]:
        return dict(self._sandbox.run("parse", text, response_template, tools))

    def close(self) -> None:
        self._sandbox.close()

    def _shows_all_of(self, messages: list[Message], kwargs: Mapping[str, object]) -> bool:
        """Some templates pass over system messages, calls or results. Others reword them, hence the tracers."""
        tracers: list[str] = []

        def marked(holder: Message, key: str) -> Message:
            tracers.append(TRACER.format(len(tracers)))
            return holder | {key: holder[key] + tracers[-1]}

        def traced(message: Message) -> Message:
            if calls := message.get("tool_calls"):
                return message | {
                    "tool_calls": [call | {"function": marked(call["function"], "name")} for call in calls]
                }
            return marked(message, "content") if message["role"] in (*SYSTEM_ROLES, "tool") else message

        shown = [*map(traced, messages)]
        text = self._render(shown, kwargs) if tracers else ""
        return all(tracer in text for tracer in tracers)


def _in_parts(message: Message) -> Message:
    return message | {"content": [{"type": "text", "text": message["content"]}]}
