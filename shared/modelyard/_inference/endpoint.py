"""An OpenAI-compatible server under test: how to reach it, what it serves, and how to word its failures."""

import asyncio
import functools
import json
import ssl
from dataclasses import dataclass, field, replace
from typing import Any, Self

import httpx
from pydantic import BaseModel, SecretStr, ValidationError

from modelyard._domain.errors import Forbidden, InvalidInput, TimedOut, Unavailable
from modelyard._domain.submission import GenerationParams

_LISTING_SECONDS = 30.0
_LONGEST_MESSAGE = 300


class _Model(BaseModel):
    id: str
    max_model_len: int | None = None
    max_input_tokens: int | None = None


class _Listing(BaseModel):
    data: list[_Model]


@dataclass(frozen=True)
class Endpoint:
    # Usually ends in `/v1`.
    base_url: str
    key: SecretStr | None = field(default=None, repr=False)
    model: str | None = None
    context_tokens: int | None = None
    max_input_tokens: int | None = None
    # A predictor's own. The gateway has one for each model.
    persona_route: str = "/chat"

    def __post_init__(self) -> None:
        try:
            url = httpx.URL(self.base_url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or url.query or (url.port or 0) > 65535:
            raise InvalidInput("the URL must be a base URL such as http://127.0.0.1:8000/v1", code="invalid_url")
        if not (self._token.isascii() and self._token.isprintable()):
            raise InvalidInput("the key holds characters that an HTTP header cannot", code="invalid_key")

    @property
    def _token(self) -> str:
        return self.key.get_secret_value().strip() if self.key else ""

    @property
    def root(self) -> str:
        """Where the routes outside the OpenAI API, such as `/tokenize`, are found."""
        return self.base_url.rstrip("/").removesuffix("/v1")

    @property
    def shown(self) -> str:
        return str(httpx.URL(self.base_url).copy_with(userinfo=b""))

    def reply_tokens(self, wanted: int, params: GenerationParams) -> int:
        """A `max_tokens` within the submission's limit, which leaves most of a tiny context to the prompt."""
        room = max(self.context_tokens // 4, 1) if self.context_tokens else wanted
        return min(wanted, room, params.max_output_tokens or wanted)

    def client(self) -> httpx.AsyncClient:
        """It has no time limits, because httpx's apply to each read: bound the whole request instead."""
        return httpx.AsyncClient(
            base_url=self.base_url,
            headers={"Authorization": f"Bearer {self._token}"} if self._token else {},
            timeout=None,
            verify=_tls_context(),
            trust_env=httpx.URL(self.base_url).host not in ("127.0.0.1", "localhost", "::1"),
            # Shorter than servers keep idle connections, so that none closes under a request.
            limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
        )

    async def discover(self, timeout: float, flag: str = "--model") -> Self:
        """Fill in the model's name and limits from `/models`. A named model need not be listed."""
        try:
            listed = await self._list_models(min(timeout, _LISTING_SECONDS), flag)
        except (InvalidInput, TimedOut):
            if self.model is None:
                raise
            return self
        if self.model is None and len(listed) != 1:
            names = ", ".join(model.id for model in listed[:10]) or "none"
            raise InvalidInput(f"name a model with {flag}; {self.shown} lists: {names}", code="model_needed")
        chosen = next((model for model in listed if self.model in (None, model.id)), None)
        if chosen is None:
            return self
        return replace(
            self, model=chosen.id, context_tokens=chosen.max_model_len, max_input_tokens=chosen.max_input_tokens
        )

    async def _list_models(self, timeout: float, flag: str) -> list[_Model]:
        try:
            async with asyncio.timeout(timeout), self.client() as client:
                response = await client.get("models")
        except TimeoutError:
            raise TimedOut(f"{self.shown} did not list its models within {timeout:g} s") from None
        except httpx.HTTPError as error:
            raise Unavailable(f"cannot reach {self.shown}: {describe_error(error)}") from None
        if response.status_code in (401, 403):
            raise Forbidden(f"{self.shown} {'refused the key' if self._token else 'needs a key'}")
        try:
            return _Listing.model_validate_json(response.content).data
        except ValidationError:
            raise InvalidInput(
                f"{self.shown} lists no models (HTTP {response.status_code}); "
                f"check that the URL ends in /v1, or name the model with {flag}",
                code="model_needed",
            ) from None


@functools.cache
def _tls_context() -> ssl.SSLContext:
    """Loading the certificates takes longer than a whole request."""
    return httpx.create_ssl_context()


def describe_error(error: Exception) -> str:
    return str(error) or type(error).__name__


def describe_response(response: httpx.Response) -> str:
    try:
        body = json.loads(response.text)
    except ValueError:
        body = response.text
    return f"HTTP {response.status_code}: {error_message(body) or response.reason_phrase}"


def error_message(body: Any) -> str:
    """The message in an error body, in any of the shapes that OpenAI-compatible servers use."""
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message") or body.get("detail")):
        body = inner
    return " ".join(str(body).split())[:_LONGEST_MESSAGE].encode(errors="replace").decode()
