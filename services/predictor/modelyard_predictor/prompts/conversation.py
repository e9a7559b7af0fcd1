"""A conversation, and its two written forms: a formatter's text and chat messages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from modelyard._domain.formatter import Formatter
from modelyard._domain.persona import Turn, persona_messages
from modelyard_predictor.prompts.filled_template import FilledTemplate
from modelyard_predictor.prompts.messages import SYSTEM_ROLES, Message


@dataclass(frozen=True)
class Conversation:
    turns: Sequence[Turn]
    bot_name: str
    user_name: str
    # None leaves out the whole part, with its template.
    memory: str | None
    prompt: str | None

    @classmethod
    def of_messages(cls, messages: Sequence[Message]) -> Self:
        """System messages become the memory. Speakers keep their `name`."""
        names = {"user": "User", "assistant": "Assistant"}
        turns, system = [], []
        for message in messages:
            if (role := message["role"]) in SYSTEM_ROLES:
                system.append(message["content"])
            else:
                names[role] = message.get("name", names[role])
                turns.append(Turn(names[role], message["content"], role == "assistant"))
        return cls(turns, names["assistant"], names["user"], "\n".join(system) or None, None)

    def map_text(self, change: Callable[[str], str]) -> Self:
        return replace(
            self,
            turns=[Turn(change(speaker), change(text), is_bot) for speaker, text, is_bot in self.turns],
            bot_name=change(self.bot_name),
            user_name=change(self.user_name),
            memory=self.memory and change(self.memory),
            prompt=self.prompt and change(self.prompt),
        )

    def newest(self, count: int) -> Self:
        return replace(self, turns=self.turns[len(self.turns) - count :])

    def parts(self, formatter: Formatter, older: str = "") -> list[FilledTemplate]:
        """`older` is what remains of a message that was cut, and stands before the turns."""
        names = {"bot_name": self.bot_name, "user_name": self.user_name}
        parts = []
        if self.memory is not None:
            parts.append(FilledTemplate(formatter.memory_template, names | {"memory": self.memory}))
        if self.prompt is not None:
            parts.append(FilledTemplate(formatter.prompt_template, names | {"prompt": self.prompt}))
        parts.append(FilledTemplate("{older}", {"older": older}))
        parts += (self.part_of(formatter, turn) for turn in self.turns)
        return [*parts, FilledTemplate(formatter.response_template, names)]

    def part_of(self, formatter: Formatter, turn: Turn) -> FilledTemplate:
        values = {"message": turn.text, "bot_name": self.bot_name, "user_name": self.user_name}
        if turn.is_bot:
            return FilledTemplate(formatter.bot_template, values | {"bot_name": turn.speaker})
        return FilledTemplate(formatter.user_template, values | {"user_name": turn.speaker})

    def messages(self) -> list[Message]:
        return persona_messages(self.turns, self.bot_name, self.user_name, self.memory, self.prompt)
