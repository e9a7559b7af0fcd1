"""The one exception tree. Foreign errors are translated into it at each border."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from modelyard._domain.names import PATTERN_RULES


class ModelyardError(Exception):
    """A fault with a message fit for the user. `code` is a stable, machine-readable name for the cause."""

    code = "error"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        if code is not None:
            self.code = code


class InvalidInput(ModelyardError):
    """What was given can never work, so it is not tried again. `reasons` lists each problem."""

    code = "invalid_input"

    def __init__(self, reasons: str | Sequence[str], *, code: str | None = None) -> None:
        self.reasons = [reasons] if isinstance(reasons, str) else list(reasons)
        super().__init__("; ".join(self.reasons), code=code)


class NotFound(ModelyardError):
    """No submission, alias, key or battle has that name."""

    code = "not_found"


class Conflict(ModelyardError):
    """The request is well formed, but the present state does not allow it."""

    code = "conflict"


class Forbidden(ModelyardError):
    """The key is missing or wrong, or may not do this."""

    code = "forbidden"


class Unavailable(ModelyardError):
    """A passing fault, such as an outage or overload. Trying again may work."""

    code = "unavailable"


class TimedOut(ModelyardError):
    """A wait ran out of time."""

    code = "timed_out"


def reasons_of(error: ValidationError) -> list[str]:
    """One line for each problem, naming the field and never quoting its value, which may be a secret."""
    reasons = []
    for problem in error.errors(include_url=False, include_input=False):
        where = ".".join(str(part)[:80] for part in problem["loc"])
        reasons.append(f"{where}: {in_words(problem)}" if where else in_words(problem))
    return reasons


def in_words(problem: Mapping[str, Any]) -> str:
    """One of pydantic's problems, without its regular expressions and class names."""
    match problem["type"]:
        case "extra_forbidden":
            return "unknown key"
        case "string_pattern_mismatch" if rule := PATTERN_RULES.get(problem["ctx"]["pattern"]):
            return rule
        case "model_type" | "dict_type" | "model_attributes_type":
            return "must be an object of names and values"
    return str(problem["msg"]).removeprefix("Value error, ")
