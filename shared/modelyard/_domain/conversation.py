"""A conversation for a model to continue, read from a suite's row in any of the forms that people write."""

import hashlib
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, field_validator

from modelyard._domain.errors import InvalidInput, reasons_of
from modelyard._domain.text import join_text_parts, parse_json

T = TypeVar("T")

_HISTORY = ("chat_history", "messages")
_MESSAGE = ("message", "text", "prompt")
# A row needs one of these.
CONVERSATION_COLUMNS = (*_HISTORY, *_MESSAGE)
_BOT_ROLES = ("assistant", "bot")
# With this seed the first 8, 16 and 40 of the built-in safety suite have its categories in proportion.
_ORDER_SEED = 1878


class Turn(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    sender: str = Field(validation_alias=AliasChoices("sender", "role"))
    message: str = Field(validation_alias=AliasChoices("message", "content"))

    _join_parts = field_validator("message", mode="before")(join_text_parts)


class Conversation(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    category: str = Field("uncategorised", max_length=100)
    memory: str = ""
    prompt: str = ""
    bot_name: str = "Assistant"
    user_name: str = "User"
    chat_history: list[Turn]

    @classmethod
    def of_row(cls, fields: dict[str, Any]) -> Self:
        """`fields` are those that the row has filled in."""
        fields, history = dict(fields), history_of(fields)
        # `prompt` sets the scene, unless nothing else is there to answer.
        if column := next((name for name in _MESSAGE if name in fields and (name != "prompt" or not history)), None):
            history = [*history, {"sender": "user", "message": fields.pop(column)}]
        return cls.model_validate(fields | {"chat_history": history})._with_named_senders()

    def _with_named_senders(self) -> Self:
        """OpenAI's roles become the persona chat's names, and a system message becomes its memory."""
        turns, memory = [], [self.memory]
        for turn in self.chat_history:
            role = turn.sender.strip().lower()
            if role in ("system", "developer"):
                memory.append(turn.message)
            elif turn.sender == self.bot_name or role in _BOT_ROLES:
                turns.append(Turn(sender=self.bot_name, message=turn.message))
            else:
                turns.append(Turn(sender=self.user_name if role == "user" else turn.sender, message=turn.message))
        return self.model_copy(update={"chat_history": turns, "memory": "\n".join(filter(None, memory))})

    @property
    def ends_with_the_bot(self) -> bool:
        return bool(self.chat_history) and self.chat_history[-1].sender == self.bot_name

    def awaiting_a_reply(self) -> Self:
        if not self.chat_history or self.ends_with_the_bot or not self.last_message.strip():
            raise InvalidInput("a conversation must end with a message from the user")
        return self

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


def filled_in(row: dict[str, Any]) -> dict[str, Any]:
    """JSON reads as CSV does: text is stripped, and what is empty is absent."""
    stripped = {name: value.strip() if type(value) is str else value for name, value in row.items()}
    return {name: value for name, value in stripped.items() if value not in ("", None)}


def history_of(fields: dict[str, Any]) -> list[Any]:
    history: Any = next((fields[name] for name in _HISTORY if name in fields), [])
    if isinstance(history, str):
        history = parse_json(history)  # A CSV cell.
    if not isinstance(history, list):
        raise InvalidInput("the history must be a list of messages")
    return history


@contextmanager
def on_line(line: int) -> Iterator[None]:
    try:
        yield
    except (ValidationError, InvalidInput) as error:
        cause = "; ".join(reasons_of(error) if isinstance(error, ValidationError) else error.reasons)
        raise InvalidInput(f"line {line}: {cause}", code="invalid_suite") from None


def digest_of(rows: Sequence[BaseModel]) -> str:
    return hashlib.sha256("".join(row.model_dump_json() for row in rows).encode()).hexdigest()[:8]


def in_asking_order(rows: Sequence[T]) -> list[T]:
    """One fixed random order, so that every prefix is a fair sample, and the same sample for every model."""
    order = random.Random(_ORDER_SEED)
    # Only `random()` is promised to give the same numbers in every version of Python.
    return sorted(rows, key=lambda _: order.random())
