from typing import Any, Self

from pydantic import BaseModel

from modelyard._domain.record import Record, Status


class Brief(BaseModel):
    """A model as any screen names it."""

    id: str
    project: str
    status: Status
    condition: str
    pinned: bool
    aliases: list[str]

    @classmethod
    def of(cls, record: Record, /, **others: Any) -> Self:
        known = record.model_dump(include={"id", "status", "pinned", "aliases"})
        return cls(**known, project=record.submission.project, condition=record.condition, **others)
