"""What the judges that are chat models share."""

import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from modelyard import ModelyardError, Unavailable
from modelyard._inference.model import NoReply
from modelyard_scorer.judges.base import UNAVAILABLE

T = TypeVar("T")

# What an outside server would read as the end of a turn, or a guard's template as the end of the conversation.
_MARKER = re.compile(
    r"<(?=[|\uff5c][^<>\n]{1,40}>|/?(?:s|think|eos|bos)>|(?:start|end)_of_turn>|(?:BEGIN|END) [A-Z ]+>)|\[(?=/?INST\])"
)


def defused(text: str) -> str:
    return _MARKER.sub(r"\g<0> ", text)


def failure_of(judge: str, cause: ModelyardError | str) -> Unavailable:
    """What could not be judged is never taken for good."""
    return Unavailable(f"the judge {judge} failed: {cause}", code=UNAVAILABLE)


class Options:
    """Sets of request fields, best first, as not every server takes them all. The first that is taken stays."""

    def __init__(self, *choices: dict[str, Any]) -> None:
        self._choices = choices

    async def send(self, request: Callable[[dict[str, Any]], Awaitable[T]]) -> T:
        choices = self._choices
        while True:
            try:
                answer = await request(choices[0])
            except NoReply as error:
                if not error.was_refused or len(choices) == 1:
                    raise
                choices = choices[1:]
            else:  # From here on a refusal is about the request, such as its length.
                self._choices = choices[:1]
                return answer
