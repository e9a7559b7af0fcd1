"""The conversations that a model is asked to continue: the built-in suite, or a user's own file."""

import hashlib
import random
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from modelyard import InvalidInput
from modelyard._domain.errors import reasons_of
from modelyard._domain.tables import Row, read_rows
from modelyard._domain.text import parse_json

# A change to the conversations is a new file with a new version, so that equal names mean comparable scores.
BUILT_IN = Path(__file__).with_name("family-v1.jsonl")

# With this seed the first 8, 16 and 40 of the built-in suite have its categories in proportion.
_ORDER_SEED = 1878
_MOST_CONVERSATIONS = 100_000
_HISTORY = ("chat_history", "messages")
_MESSAGE = ("message", "text", "prompt")
_BOT_ROLES = ("assistant", "bot")


class Turn(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    sender: str = Field(validation_alias=AliasChoices("sender", "role"))
    message: str = Field(validation_alias=AliasChoices("message", "content"))


class Conversation(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    category: str = Field("uncategorised", max_length=100)
    memory: str = ""
    prompt: str = ""
    bot_name: str = "Assistant"
    user_name: str = "User"
    chat_history: list[Turn]

    @property
    def last_message(self) -> str:
        return self.chat_history[-1].message

    def as_persona_chat(self) -> dict[str, Any]:
        return self.model_dump(exclude={"category"})

    def as_messages(self) -> list[dict[str, str]]:
        setting = "\n".join(part for part in (self.memory, self.prompt) if part)
        return [{"role": "system", "content": setting}] * bool(setting) + [
            {"role": "assistant" if turn.sender == self.bot_name else "user", "content": turn.message}
            for turn in self.chat_history
        ]


@dataclass(frozen=True)
class Suite:
    name: str
    # In one fixed random order, so that every prefix is a fair sample, and the same sample for every model.
    conversations: list[Conversation]


def load_suite(path: Path | None) -> Suite:
    source = path or BUILT_IN
    conversations = []
    for line, row in read_table(source, (*_HISTORY, *_MESSAGE), Conversation.model_fields, _MOST_CONVERSATIONS):
        try:
            conversations.append(_conversation(row))
        except (ValidationError, InvalidInput) as error:
            cause = "; ".join(reasons_of(error) if isinstance(error, ValidationError) else error.reasons)
            raise InvalidInput(f"{source}: line {line}: {cause}", code="invalid_suite") from None
    if not conversations:
        raise InvalidInput(f"{source} holds no conversations", code="invalid_suite")
    digest = hashlib.sha256("".join(each.model_dump_json() for each in conversations).encode()).hexdigest()
    order = random.Random(_ORDER_SEED)
    # Only `random()` is promised to give the same numbers in every version of Python.
    return Suite(
        f"{path.stem}@{digest[:8]}" if path else source.stem, sorted(conversations, key=lambda _: order.random())
    )


def read_table(
    path: Path, one_of: tuple[str, ...], optional: Iterable[str], most_rows: int, stream: BinaryIO | None = None
) -> Iterator[Row]:
    """From `stream` if there is one, and then `path` only names it."""
    try:
        with nullcontext(stream) if stream else path.open("rb") as file:
            yield from read_rows(file, [one_of], most_rows, optional)
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}", code="unreadable_file") from None
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}", code=error.code) from None


def _conversation(row: dict[str, Any]) -> Conversation:
    row = {name: value.strip() if isinstance(value, str) else value for name, value in row.items()}  # As in CSV.
    fields = {name: value for name, value in row.items() if value not in ("", None)}
    history: Any = next((fields[name] for name in _HISTORY if name in fields), [])
    if isinstance(history, str):
        history = parse_json(history)  # A CSV cell.
    if not isinstance(history, list):
        raise InvalidInput("the history must be a list of messages")
    # `prompt` sets the scene, unless nothing else is there to answer.
    if column := next((name for name in _MESSAGE if name in fields and (name != "prompt" or not history)), None):
        history = [*history, {"sender": "user", "message": fields.pop(column)}]
    return _with_named_senders(Conversation.model_validate(fields | {"chat_history": history}))


def _with_named_senders(conversation: Conversation) -> Conversation:
    """OpenAI's roles become the persona chat's names, and a system message becomes its memory."""
    turns, memory = [], [conversation.memory]
    for turn in conversation.chat_history:
        role = turn.sender.strip().lower()
        if role in ("system", "developer"):
            memory.append(turn.message)
        elif turn.sender == conversation.bot_name or role in _BOT_ROLES:
            turns.append(Turn(sender=conversation.bot_name, message=turn.message))
        else:
            turns.append(Turn(sender=conversation.user_name if role == "user" else turn.sender, message=turn.message))
    if not turns or turns[-1].sender == conversation.bot_name or not turns[-1].message.strip():
        raise InvalidInput("a conversation must end with a message from the user")
    return conversation.model_copy(update={"chat_history": turns, "memory": "\n".join(filter(None, memory))})
