"""A quality suite: conversations, each with what its reply should be."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from modelyard._domain.conversation import (
    Conversation,
)
from modelyard._domain.record import FORMAT_VERSION

MOST_ROWS = 50_000
LARGEST_SUITE = 32 * 2**20

Match = Literal["contains", "exact", "regex", "number", "json_schema", "overlap"]


class SuiteRow(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(max_length=200, description="Its own, or else its number in the file")
    conversation: Conversation
    is_persona: bool = Field(description="It is asked through persona chat")
    expected: list[str] = Field(min_length=1, max_length=100, description="Any one of these will do")
    match: Match
    max_tokens: int = Field(ge=1, le=32_768)


class SuiteInfo(BaseModel):
    """A stored suite, at its latest version."""

    format_version: int = FORMAT_VERSION
    name: str
    version: str = Field(description="`NAME@DIGEST`, as verdicts name it")
    size: int = Field(description="Its number of rows")
    categories: dict[str, int]
    owner: str | None = Field(None, description="Null for the built-in suite")
    shared: bool = Field(True, description="An admin added it, so anyone may submit with it")
    time: datetime | None = None


@dataclass(frozen=True)
class Suite:
    # `NAME@DIGEST`.
    version: str
    # In the order of asking.
    rows: list[SuiteRow]

    def info(self) -> SuiteInfo:
        categories = dict(sorted(Counter(row.conversation.category for row in self.rows).items()))
        return SuiteInfo(
            name=suite_name(self.version), version=self.version, size=len(self.rows), categories=categories
        )


def suite_name(version: str) -> str:
    return version.rpartition("@")[0]
