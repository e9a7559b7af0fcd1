"""A quality suite: conversations, each with what its reply should be."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from modelyard._domain.conversation import Conversation
from modelyard._domain.errors import InvalidInput
from modelyard._domain.record import FORMAT_VERSION

MOST_ROWS = 50_000
LARGEST_SUITE = 32 * 2**20

Match = Literal["contains", "exact", "regex", "number", "json_schema", "overlap", "judge"]


class SuiteRow(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(max_length=200, description="Its own, or else its number in the file")
    conversation: Conversation
    is_persona: bool = Field(description="It is asked through persona chat")
    expected: list[str] = Field(max_length=100, description="Any one of these will do. With none, it is for battles.")
    match: Match
    prefers_judge: bool = Field(
        False,
        description="A judge takes the place of `match`, where there is one",
        exclude_if=lambda is_set: not is_set,
    )
    max_tokens: int = Field(ge=1, le=32_768)

    @property
    def is_for_a_judge(self) -> bool:
        return self.match == "judge" or self.prefers_judge


class SuiteInfo(BaseModel):
    """A stored suite, at its latest version."""

    format_version: int = FORMAT_VERSION
    name: str
    version: str = Field(description="`NAME@DIGEST`, as verdicts name it")
    size: int = Field(description="Its number of rows")
    categories: dict[str, int]
    judged_rows: int = Field(0, description="Those with `match: judge`, which need a judge")
    open_row: str | None = Field(
        None, description="The id of a row without `expected`, which makes it only for battles"
    )
    owner: str | None = Field(None, description="Null for the built-in suite")
    shared: bool = Field(True, description="An admin added it, so anyone may submit with it")
    time: datetime | None = None

    def require_scorable(self, *, has_judge: bool) -> None:
        if self.open_row is not None:
            reason = f"the row {self.open_row} of {self.name} has no `expected`, so the suite is only for battles"
            raise InvalidInput(reason, code="invalid_suite")
        if self.judged_rows and not has_judge:
            reason = (
                f"{self.judged_rows} of the rows of {self.name} have match: judge, so name a quality.judge (--judge)"
            )
            raise InvalidInput(reason, code="invalid_suite")


@dataclass(frozen=True)
class Suite:
    # `NAME@DIGEST`.
    version: str
    # In the order of asking.
    rows: list[SuiteRow]

    def info(self) -> SuiteInfo:
        categories = dict(sorted(Counter(row.conversation.category for row in self.rows).items()))
        return SuiteInfo(
            name=suite_name(self.version),
            version=self.version,
            size=len(self.rows),
            categories=categories,
            judged_rows=sum(row.match == "judge" and bool(row.expected) for row in self.rows),
            open_row=next((row.id for row in self.rows if not row.expected), None),
        )


def suite_name(version: str) -> str:
    return version.rpartition("@")[0]
