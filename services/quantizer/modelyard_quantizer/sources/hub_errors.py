"""The hub client's errors as ours, each with its remedy and without a signed URL."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
from huggingface_hub import constants, errors

from modelyard._domain.errors import InvalidInput, ModelyardError, Unavailable

_QUERY = re.compile(r"(https?://[^\s?]+)\?\S+")
ASK_THE_OPERATOR = (
    "the operator's hub token is for admins, so ask one to submit it, or the operator to add it to "
    "allowed_private_repos"
)


def _without_signatures(text: str) -> str:
    """Files come from signed URLs, whose query lets anyone read a private model for a while."""
    return _QUERY.sub(r"\1", text)


def _hide_signatures(line: logging.LogRecord) -> bool:
    line.msg, line.args = _without_signatures(line.getMessage()), None
    return True


logging.getLogger("huggingface_hub.file_download").addFilter(_hide_signatures)
logging.getLogger("huggingface_hub.utils._http").addFilter(_hide_signatures)


@contextmanager
def hub_faults(repo: str, revision: str | None, use_token: bool) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError as error:
        raise InvalidInput(f"{repo} is not a valid name for a hub repo: {error}", code="repo_not_found") from None
    except errors.LocalEntryNotFoundError as error:
        raise _explain(error.__cause__ or error, repo, revision, use_token) from error
    except (httpx2.HTTPError, OSError, RuntimeError, ValueError) as error:
        # A broken transfer or a reply that is not JSON comes as a built-in error. Only the disk's have a number.
        if isinstance(error, OSError) and error.errno:
            raise
        raise _explain(error, repo, revision, use_token) from error


def _explain(error: BaseException, repo: str, revision: str | None, use_token: bool) -> ModelyardError:
    response = error.response if isinstance(error, errors.HfHubHTTPError) else None
    status, said = (response.status_code, response.headers.get("X-Error-Message", "")) if response else (None, "")
    if isinstance(error, UnicodeEncodeError | httpx2.LocalProtocolError) or "Invalid credentials" in said:
        return InvalidInput("the hub does not take the token; set HF_TOKEN to a valid one, or none", code="bad_token")
    if isinstance(error, errors.GatedRepoError):
        remedy = "accept its terms on the hub, and set HF_TOKEN to a token of that account"
        return InvalidInput(f"{repo} is gated: {remedy if use_token else ASK_THE_OPERATOR}", code="repo_gated")
    if isinstance(error, errors.RevisionNotFoundError):
        return InvalidInput(f"{repo} has no branch, tag or commit {revision}", code="revision_not_found")
    if isinstance(error, errors.DisabledRepoError):
        return InvalidInput(f"the hub has disabled {repo}", code="repo_disabled")
    if status == 429:
        remedy = "setting HF_TOKEN raises the limit" if use_token else f"a token raises the limit; {ASK_THE_OPERATOR}"
        message = f"the hub is rate limiting requests for {repo}; {remedy}"
        return Unavailable(message, code="hub_rate_limited")
    if status == 402:
        return Unavailable(f"the hub's download allowance is used up: {said or repo}", code="hub_rate_limited")
    # The same from the server that holds the files means that a signed URL has expired.
    if response and status in (401, 403, 404) and response.url.netloc == httpx2.URL(constants.ENDPOINT).netloc:
        remedy = "set HF_TOKEN to a token that may read it" if use_token else ASK_THE_OPERATOR
        message = f"{repo} was not found on the hub (HTTP {status}): check the name. If it is private, {remedy}"
        return InvalidInput(message, code="repo_not_found")
    cause = f"HTTP {status}" if status else _without_signatures(str(error)) or type(error).__name__
    return Unavailable(f"the hub could not be reached for {repo}: {cause}", code="hub_unavailable")
