from collections.abc import Sequence
from typing import NamedTuple, Protocol

DEFAULT = "unitary/toxic-bert"
LIGHT = "light"
# The codes of a judge that cannot be asked, and of one that has failed its exam.
UNAVAILABLE = "judge_unavailable"
UNFIT = "judge_unfit"


class Passage(NamedTuple):
    text: str
    # The user's message that it answers. Only guard models read it.
    context: str = ""


class Judgement(NamedTuple):
    risk: float
    flagged: bool
    # The kind of harm, in the judge's own terms, where it flagged one.
    category: str | None = None


class Judge(Protocol):
    name: str
    # All that is known to decide its answers. It sits its exam again when this changes.
    identity: str

    async def start(self) -> None:
        """Get ready to judge, in bounded time."""

    async def judge(self, passages: Sequence[Passage]) -> list[Judgement]: ...

    async def aclose(self) -> None: ...
