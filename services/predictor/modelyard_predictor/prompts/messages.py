"""Chat messages, and the ways to arrange them for a template that does not take them as they are."""

from collections.abc import Iterator
from itertools import groupby

Message = dict[str, str]

SYSTEM_ROLES = ("system", "developer")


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
    return [_joined(list(run)) for _, run in groupby(messages, lambda message: message["role"])]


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
