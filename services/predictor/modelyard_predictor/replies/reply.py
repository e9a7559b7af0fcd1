"""A reply, whole and in parts."""

import time
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from modelyard_predictor.engines.interface import Finish, Logprob
from modelyard_predictor.tools.use import CallDelta

ReplyFinish = Finish | Literal["tool_calls"]


class Delta(NamedTuple):
    """More of one reply. Only its last has a `finish`."""

    choice: int
    text: str = ""
    reasoning: str = ""
    tokens: int = 0
    finish: ReplyFinish | None = None
    logprobs: tuple[Logprob, ...] = ()
    calls: tuple[CallDelta, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.text or self.reasoning or self.finish or self.logprobs or self.calls)


@dataclass
class Reply:
    # The answer alone.
    text: str = ""
    reasoning: str = ""
    tokens: int = 0
    finish: ReplyFinish | None = None
    logprobs: list[Logprob] = field(default_factory=list)
    calls: list[CallDelta] = field(default_factory=list)
    # Those of `tokens` up to the last that added to the reasoning.
    reasoning_tokens: int = 0
    score: float | None = None
    # From its first token to its last.
    writing_seconds: float = field(default=0.0, compare=False)
    began: float = field(default=0.0, compare=False)

    @property
    def is_only_reasoning(self) -> bool:
        return bool(self.reasoning) and not self.text and not self.calls

    def add(self, delta: Delta) -> None:
        if delta.tokens:
            now = time.monotonic()
            self.began = self.began or now
            self.writing_seconds = now - self.began
        self.text += delta.text
        self.reasoning += delta.reasoning
        self.tokens += delta.tokens
        self.reasoning_tokens = self.tokens if delta.reasoning else self.reasoning_tokens
        self.finish = delta.finish
        self.logprobs += delta.logprobs
        for call in delta.calls:
            if call.id:
                self.calls.append(call)
            else:
                self.calls[-1] = self.calls[-1]._replace(arguments=self.calls[-1].arguments + call.arguments)

    def as_delta(self, choice: int) -> Delta:
        return Delta(choice, self.text, self.reasoning, self.tokens, self.finish, (*self.logprobs,), (*self.calls,))
