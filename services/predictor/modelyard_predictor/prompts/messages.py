"""Chat messages, and the ways to arrange them for a template that does not take them as they are."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from modelyard_predictor.tools.use import Tool

Message = dict[str, Any]

SYSTEM_ROLES = ("system", "developer")


class Chat(NamedTuple):
    """All that a caller may put into a prompt."""

    messages: Sequence[Message]
    # Further variables for the chat template.
    kwargs: Mapping[str, object] = {}
    tools: Sequence[Tool] = ()
    reasoning_effort: str | None = None
    # The reply is the rest of the last message.
    continues: bool = False


def is_about_tools(message: Message) -> bool:
    return message["role"] == "tool" or "tool_calls" in message


def arrangements(messages: list[Message]) -> Iterator[list[Message]]:
    """From the least changed to the most. Each holds all of the text, and only the last changes a role."""
    system = [message | {"role": "system"} for message in messages if message["role"] in SYSTEM_ROLES]
    turns = [message for message in messages if message["role"] not in SYSTEM_ROLES]
    # Most templates that want alternating turns also want the user's first.
    opening = [{"role": "user", "content": ""}] if system and turns and turns[0]["role"] == "assistant" else []
    as_users = [message | {"role": "user"} if message["role"] in SYSTEM_ROLES else message for message in messages]
    yield messages
    tried = [messages]
    for arranged in map(_alternating, (messages, system + turns, system + opening + turns, as_users)):
        if arranged not in tried:
            tried.append(arranged)
            yield arranged


def _alternating(messages: list[Message]) -> list[Message]:
    runs = groupby(messages, lambda message: None if is_about_tools(message) else message["role"])
    return [message for role, run in runs for message in ([_joined(list(run))] if role else run)]


def _joined(run: list[Message]) -> Message:
    """One message has one name, so where there are several they go into its text."""
    has_one_name = len({message.get("name") for message in run}) == 1
    texts = [
        f"{each['name']}: {each['content']}" if "name" in each and not has_one_name else each["content"] for each in run
    ]
    joined = {"role": run[0]["role"], "content": "\n\n".join(texts)}
    if has_one_name and "name" in run[0]:
        joined["name"] = run[0]["name"]
    for field in ("reasoning_content", "thinking"):
        if thoughts := [message[field] for message in run if field in message]:
            joined[field] = "\n\n".join(thoughts)
    return joined
