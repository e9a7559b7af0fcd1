"""What all bodies share, and how one is read."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from modelyard import InvalidInput
from modelyard._domain.errors import reasons_of
from modelyard._domain.text import parse_json

_MAX_REASONS = 10

Token = Annotated[int, Field(ge=0, strict=True)]
Tokens = Annotated[list[Token], Field(fail_fast=True)]
Kind = TypeVar("Kind", bound=BaseModel)


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def without_nulls(fields: Any) -> Any:
    """Clients send null for a field that they leave unset."""
    return {name: each for name, each in fields.items() if each is not None} if isinstance(fields, dict) else fields


def parse(kind: type[Kind], body: bytes) -> Kind:
    data = parse_json(body)
    if not isinstance(data, dict):
        raise InvalidInput("the body must be a JSON object", code="invalid_request")
    return validated(kind, data)


def validated(kind: type[Kind], data: dict[str, Any]) -> Kind:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise InvalidInput(reasons_of(error)[:_MAX_REASONS], code="invalid_request") from None
