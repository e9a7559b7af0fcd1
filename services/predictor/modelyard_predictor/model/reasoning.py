"""How a model sets its reasoning apart from its answer, as templates for transformers' response parser."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Self

from modelyard_predictor.model.decoder import Marks

REASONING, ANSWER = "reasoning_content", "content"
THINK = ("<think>", "</think>")
# gpt-oss writes messages of the form <|start|>assistant<|channel|>NAME<|message|>TEXT<|end|>.
_CHANNELS = ("<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>")
_AROUND_CHANNELS = ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant", "<|channel|>final<|message|>")


def reasoning_tags(tokenizer_config: dict[str, Any]) -> tuple[str, str]:
    """Those of the tokenizer's `response_template`. Its patterns are not used: a stranger's could run for ever."""
    match tokenizer_config.get("response_template"):
        case {"fields": {"reasoning_content": field}} | {"fields": {"thinking": field}}:
            match field:
                case {"open": str(opening), "close": str(closing)} if opening.strip() and closing.strip():
                    return opening.strip(), closing.strip()
    return THINK


def delimiters(tags: tuple[str, str]) -> str:
    return " ".join((*tags, *_CHANNELS))


@dataclass(frozen=True)
class ReasoningFormat:
    # Reasoning is looked for only in a reply that begins with this.
    opening_text: str
    # The same as a decoder writes it, with marks. The template has those too.
    opening: str
    response_template: dict[str, Any]
    # The model's files show that it reasons. One that was only taught to in training need not show it.
    is_declared: bool
    # What stands before the reasoning, after it, and then before the answer, as a model writes them.
    before_reasoning: str
    after_reasoning: str
    before_answer: str = ""

    @classmethod
    def of(cls, tags: tuple[str, str], chat_template: str, added: Collection[str], marks: Marks) -> Self:
        thinks = any(tag in chat_template for tag in tags)
        if not thinks and all(token in chat_template or token in added for token in ("<|channel|>", "<|message|>")):
            template = _response_template(_channel_fields(marks.put_in))
            return cls("<|channel|>", marks.put_in("<|channel|>"), template, True, *_AROUND_CHANNELS)
        opening, closing = map(marks.put_in, tags)
        # Tags further on in an answer are part of it.
        fields = {REASONING: {"open_pattern": rf"\A\s*{re.escape(opening)}", "close": closing}, ANSWER: {}}
        is_declared = thinks or tags != THINK or any(tag in added for tag in tags)
        return cls(tags[0], opening, _response_template(fields), is_declared, f"{tags[0]}\n", f"\n{tags[1]}\n\n")

    def is_opened_by(self, prompt: str) -> bool:
        """Some templates write the opening themselves, so the reply begins inside the reasoning."""
        return prompt.rstrip().endswith(self.opening_text)

    def is_left_open_by(self, message: str) -> bool:
        return message.lstrip().startswith(self.opening_text) and self.after_reasoning.strip() not in message

    def written(self, reasoning: str, is_opened: bool) -> str:
        if is_opened:
            return reasoning + self.after_reasoning
        return reasoning and self.before_reasoning + reasoning + self.after_reasoning


def _channel_fields(marked: Callable[[str], str]) -> dict[str, Any]:
    start, channel, _, message, end = map(marked, _CHANNELS)
    analysis = rf"(?:{re.escape(start)}[\w =.]*)?{re.escape(channel)}analysis[\w =.]*{re.escape(message)}"
    return {
        REASONING: {"open_pattern": analysis, "close": end},
        "header": {"open": [start, channel], "close": message},
        ANSWER: {"close": end},
    }


def _response_template(fields: dict[str, Any]) -> dict[str, Any]:
    # The parser is given nothing from before the reply, so it has no anchor to look for.
    return {"start_anchor_pattern": r"\A", "fields": fields}
