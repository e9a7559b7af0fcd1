"""Reading a quality suite as people write it."""

import io
import json
import re
from contextlib import suppress
from typing import Any

from modelyard._domain.conversation import (
    CONVERSATION_COLUMNS,
    Conversation,
    digest_of,
    filled_in,
    history_of,
    in_asking_order,
    on_line,
)
from modelyard._domain.errors import InvalidInput
from modelyard._domain.matching import check_expected, words
from modelyard._domain.suite import MOST_ROWS, Suite, SuiteRow
from modelyard._domain.tables import Cell, read_rows
from modelyard._domain.text import parse_json

# A verdict has a score for each.
_MOST_CATEGORIES = 100
_REPLY_TOKENS = 256
# Replies are scored without theirs.
_REASONING = re.compile(r"\A\s*<think>.*?</think>\s*", re.DOTALL)
_PERSONA_COLUMNS = {"memory", "bot_name", "user_name", "chat_history"}
_COLUMNS = (*Conversation.model_fields, "id", "system", "max_tokens", "expected", "match", "tools")


def parse_suite(name: str, content: bytes) -> Suite:
    """From JSON Lines or CSV. The same rows are the same version, however they were saved."""
    rows: list[SuiteRow] = []
    line_of_id: dict[str, int] = {}
    categories: set[str] = set()
    for line, cells in read_rows(io.BytesIO(content), [CONVERSATION_COLUMNS], MOST_ROWS, _COLUMNS):
        with on_line(line):
            fields = filled_in(cells)
            rows.append(row := _row({"id": len(rows) + 1} | fields))
            if "id" in fields and (first := line_of_id.setdefault(row.id, line)) != line:
                raise InvalidInput(f"id: line {first} has the same")
            categories.add(row.conversation.category)
            if len(categories) > _MOST_CATEGORIES:
                raise InvalidInput(f"category: a suite may have {_MOST_CATEGORIES} different ones")
    if not rows:
        raise InvalidInput("it holds no rows", code="invalid_suite")
    return Suite(f"{name}@{digest_of(rows)}", in_asking_order(rows))


def _row(fields: dict[str, Any]) -> SuiteRow:
    if fields.get("tools") or any(map(_is_about_a_tool, history_of(fields))):
        raise InvalidInput("a row with tools or tool calls cannot be scored")
    if "system" in fields and "memory" in fields:
        raise InvalidInput("system and memory are the same thing; give one of them")
    conversation = Conversation.of_row({"memory": fields.get("system", "")} | _without_copies(fields))
    prefers_judge = False
    if "expected" not in fields and conversation.ends_with_the_bot:  # OpenAI's fine-tuning format.
        answer = _REASONING.sub("", conversation.chat_history.pop().message)
        prefers_judge = "match" not in fields
        fields = {"match": "overlap" if words(answer) else "exact", "expected": answer} | fields
    match = str(fields.get("match", "contains" if "expected" in fields else "judge")).lower()
    expected = _answers(fields["expected"], match) if "expected" in fields else []
    if not expected and ("expected" in fields or match != "judge"):
        raise InvalidInput("expected is missing, and the conversation does not end with the assistant's reply")
    # A token is rarely shorter than two characters.
    room = min(max(_REPLY_TOKENS, *(len(answer) // 2 for answer in [*expected, ""])), 8192)
    row = SuiteRow.model_validate(
        {
            "id": fields["id"],
            "conversation": conversation.awaiting_a_reply(),
            "is_persona": bool(conversation.prompt or _PERSONA_COLUMNS & fields.keys()),
            "expected": expected,
            "match": match,
            "prefers_judge": prefers_judge,
            "max_tokens": fields.get("max_tokens", room),
        }
    )
    for answer in row.expected:
        check_expected(row.match, answer)
    return row


def _without_copies(fields: dict[str, Any]) -> dict[str, Any]:
    """Beside `messages`, data sets often repeat its question as `prompt`, or all of it as `text`."""
    said = [turn.message.strip() for turn in Conversation.of_row({"messages": history_of(fields)}).chat_history]
    copies = {"prompt"} if fields.get("prompt") in said else set()
    if said and all(message in str(fields.get("text", "")) for message in said):
        copies.add("text")
    return {name: value for name, value in fields.items() if name not in copies}


def _is_about_a_tool(message: Any) -> bool:
    if not isinstance(message, dict):
        return False
    return message.get("role") in ("tool", "function") or bool(
        message.get("tool_calls") or message.get("function_call")
    )


def _answers(expected: Any, match: str) -> list[str]:
    if isinstance(expected, str) and (match == "json_schema" or (isinstance(expected, Cell) and expected[0] == "[")):
        with suppress(InvalidInput):
            parsed = parse_json(expected)
            # As text or as a regex, [1, 2] is one answer.
            if match in ("json_schema", "number") or all(isinstance(each, str) for each in parsed):
                expected = parsed
    answers = expected if isinstance(expected, list) else [expected]
    if match != "json_schema" and any(answer is None or isinstance(answer, dict | list) for answer in answers):
        raise InvalidInput("expected: give text, a number or a list of them; for a schema, set match to json_schema")
    if match == "exact" and any(isinstance(answer, float) for answer in answers):
        raise InvalidInput("expected: JSON does not tell 1.10 from 1.1, so put it in quotes, or set match to number")
    return [str(answer) if isinstance(answer, str) else json.dumps(answer, sort_keys=True) for answer in answers]
