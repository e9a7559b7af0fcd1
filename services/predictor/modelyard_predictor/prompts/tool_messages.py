"""Tools, calls and results, for a template that does not take them as they are, or at all."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import groupby

from modelyard_predictor.prompts.messages import SYSTEM_ROLES, Message, is_about_tools
from modelyard_predictor.tools.formats import HERMES
from modelyard_predictor.tools.use import Call, Tool

_INSTRUCTIONS = """You can use these tools:
{tools}

To use one, write a call in this form. Its result will come between <tool_response> tags.
<tool_call>
{{"name": "the tool's name", "arguments": {{"a parameter": "its value"}}}}
</tool_call>"""


def histories(messages: list[Message]) -> Iterator[list[Message]]:
    """From the least changed to the most."""
    yield messages
    if any(map(is_about_tools, messages)):
        yield _with_short_ids(messages)
        yield _one_call_a_message(messages)
        yield as_text(messages)


def described(tools: Sequence[Tool], messages: list[Message]) -> list[Message]:
    """With the tools at the end of the opening system message."""
    if not tools:
        return messages
    text = _INSTRUCTIONS.format(tools="\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools))
    if messages[0]["role"] in SYSTEM_ROLES:
        return [messages[0] | {"content": f"{messages[0]['content']}\n\n{text}"}, *messages[1:]]
    return [{"role": "system", "content": text}, *messages]


def as_text(messages: list[Message]) -> list[Message]:
    """Calls as the instructions above ask for them, and each run of results as a user's message."""
    written = []
    for are_results, run in groupby(messages, lambda message: message["role"] == "tool"):
        if are_results:
            results = (f"<tool_response>\n{result['content']}\n</tool_response>" for result in run)
            written.append({"role": "user", "content": "\n".join(results)})
        else:
            written += map(_with_calls_as_text, run)
    return written


def _with_calls_as_text(message: Message) -> Message:
    functions = [call["function"] for call in message.get("tool_calls", ())]
    calls = [
        HERMES.written(Call(each["name"], json.dumps(each["arguments"], ensure_ascii=False))) for each in functions
    ]
    others = {name: value for name, value in message.items() if name != "tool_calls"}
    return others | {"content": "\n".join(filter(None, [message["content"], *calls]))}


def _with_short_ids(messages: list[Message]) -> list[Message]:
    """Mistral's templates take only ids of nine letters and digits."""

    def shortened(holder: Message, key: str) -> Message:
        return holder | {key: hashlib.sha256(holder[key].encode()).hexdigest()[:9]} if key in holder else holder

    return [
        each | {"tool_calls": [shortened(call, "id") for call in each["tool_calls"]]}
        if "tool_calls" in each
        else shortened(each, "tool_call_id")
        for each in messages
    ]


def _one_call_a_message(messages: list[Message]) -> list[Message]:
    """Each followed by its result. Llama 3's template refuses parallel calls, and gpt-oss's shows only the first."""
    arranged: list[Message] = []
    waiting: list[Message] = []
    for message in messages:
        if message["role"] == "tool":
            answered = [each for each in waiting if each["tool_calls"][0]["id"] == message["tool_call_id"]][:1]
            arranged += [*answered, message]
            waiting = [each for each in waiting if each not in answered]
        else:
            calls = message.get("tool_calls", [])
            arranged += waiting if calls else [*waiting, message]
            waiting = [message | {"tool_calls": [call]} for call in calls[:1]]
            waiting += [{"role": message["role"], "content": "", "tool_calls": [call]} for call in calls[1:]]
    return arranged + waiting
