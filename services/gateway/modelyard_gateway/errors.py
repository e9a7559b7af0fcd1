"""Every refusal has one shape, which is also OpenAI's."""

from typing import cast

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from modelyard._domain.errors import (
    Conflict,
    Forbidden,
    InvalidInput,
    ModelyardError,
    NotFound,
    TimedOut,
    Unavailable,
    in_words,
)

_STATUS_OF_CODE = {
    "invalid_key": 401,
    "method_not_allowed": 405,
    "request_timeout": 408,
    "too_large": 413,
    "overloaded": 429,
    "quota_exceeded": 429,
    "rate_limited": 429,
}
_STATUS_OF_KIND = {InvalidInput: 422, Forbidden: 403, NotFound: 404, Conflict: 409, Unavailable: 503, TimedOut: 504}
_TYPE_OF_STATUS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_MOST_REASONS = 100


class RateLimited(Unavailable):
    code = "rate_limited"

    def __init__(self, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Problem(BaseModel):
    message: str
    type: str
    code: str
    reasons: list[str]
    param: str | None = None


class Refusal(BaseModel):
    error: Problem


def refusal(error: ModelyardError, status: int) -> Refusal:
    reasons = error.reasons[:_MOST_REASONS] if isinstance(error, InvalidInput) else [error.message]
    kind = _TYPE_OF_STATUS.get(status, "server_error" if status >= 500 else "invalid_request_error")
    return Refusal(error=Problem(message="; ".join(reasons), type=kind, code=error.code, reasons=reasons))


def error_frame(error: ModelyardError) -> bytes:
    """Ends a reply's stream. Without it, a client would take the cut-off reply for a whole one."""
    return f"data: {refusal(error, 401 if isinstance(error, Forbidden) else 503).model_dump_json()}\n\n".encode()


def refuse(request: Request, error: Exception) -> JSONResponse:
    known = _translated(request, error)
    of_kind = next((status for kind, status in _STATUS_OF_KIND.items() if isinstance(known, kind)), 500)
    status = _STATUS_OF_CODE.get(known.code, of_kind)
    if status == 422 and request.url.path.startswith("/v1/"):
        status = 400
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    elif status == 408:
        headers["Connection"] = "close"
    elif status == 409:
        headers["X-Should-Retry"] = "false"  # Or OpenAI's clients would take it for a lock, and try again.
    elif status in (429, 503):
        headers["Retry-After"] = str(known.retry_after if isinstance(known, RateLimited) else 1)
    return JSONResponse(refusal(known, status).model_dump(), status, headers)


def _translated(request: Request, error: Exception) -> ModelyardError:
    match error:
        case ModelyardError():
            return error
        case RequestValidationError():
            return InvalidInput([_reason(problem) for problem in error.errors()[:_MOST_REASONS]])
        case HTTPException(status_code=404):
            return NotFound("there is no such route; /docs lists them")
        case HTTPException(status_code=405):
            return InvalidInput(f"this route does not take {request.method}", code="method_not_allowed")
        case HTTPException():
            return InvalidInput(error.detail)
    return ModelyardError("the gateway failed; its log has the cause", code="internal")


def _reason(problem: dict[str, object]) -> str:
    """Names the field and never quotes its value, which may be a secret."""
    part, *path = cast(tuple[object, ...], problem["loc"])
    where = ".".join(str(step)[:80] for step in path) or part
    return f"{where}: {in_words(problem)}"


def handle_errors(app: FastAPI) -> None:
    for kind in (ModelyardError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _refuse_on_the_loop)


async def _refuse_on_the_loop(request: Request, error: Exception) -> JSONResponse:
    """Starlette would send a plain function to its thread pool."""
    return refuse(request, error)
