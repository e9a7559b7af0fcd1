"""The one exception tree. Foreign errors are translated into it at each border."""

from collections.abc import Sequence

from pydantic import ValidationError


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
        what = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"].removeprefix("Value error, ")
        reasons.append(f"{where}: {what}" if where else what)
    return reasons
