"""HTTP to the gateway: finding it, turning its refusals into errors, and riding out short outages."""

import json
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx
from httpx_sse import EventSource, ServerSentEvent
from pydantic import BaseModel, ValidationError

from modelyard._domain.errors import Conflict, Forbidden, InvalidInput, ModelyardError, NotFound, TimedOut, Unavailable
from modelyard._runtime.settings import Settings

T = TypeVar("T")

OUTAGE_SECONDS = 30.0
# Longer than the gateway waits for the manager, and than the gap between a stream's pings.
_TIMEOUT = httpx.Timeout(30, connect=5)
PATIENT = httpx.Timeout(30, connect=5, read=None)
_KEY_REMEDY = "set MODELYARD_API_KEY. A key that is set beside another gateway's URL goes only there"
_KIND_OF_STATUS: dict[int, type[ModelyardError]] = {
    401: Forbidden,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    504: TimedOut,
}


class ConnectionFile(BaseModel):
    gateway_url: str
    api_key: str
    nats_url: str | None = None
    evaluator_nats_url: str | None = None


class _ClientSettings(Settings):
    addresses_of_key = {"api_key": ("gateway_url", "home")}


def home_connection(home: Path, url: str | None) -> ConnectionFile | None:
    """What the home holds goes with the home's gateway and with no other."""
    try:
        local = ConnectionFile.model_validate_json((home / "connection.json").read_bytes())
    except (OSError, ValidationError):
        return None
    return local if not url or url.rstrip("/") == local.gateway_url.rstrip("/") else None


def locate(url: str | None, key: str | None) -> tuple[str, str]:
    if url and key:
        return url, key
    settings = _ClientSettings.load(gateway_url=url, api_key=key)
    url, key = settings.gateway_url, settings.api_key.get_secret_value() if settings.api_key else None
    if url and key:
        return url, key
    if local := home_connection(settings.home, url):
        return local.gateway_url, key or local.api_key
    if url:
        raise Forbidden(f"there is no key for this gateway; {_KEY_REMEDY}", code="invalid_key")
    remedy = "start one with `modelyard up`, or set MODELYARD_GATEWAY_URL and MODELYARD_API_KEY"
    path = settings.home / "connection.json"
    raise Unavailable(f"no gateway is known, as {path} cannot be read; {remedy}", code="no_gateway")


def parse_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url.strip().rstrip("/").removesuffix("/v1"))
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo or (parsed.port or 0) > 65535:
        raise InvalidInput("the gateway's URL must be like http://127.0.0.1:8000", code="invalid_url")
    return parsed


def error_of(body: Any, status: int) -> ModelyardError:
    problem = body.get("error") if isinstance(body, dict) else None
    if not isinstance(problem, dict):
        if status == 413:
            message = "a proxy in front of the gateway refused the body for its size; it must let 16 MiB through"
            return InvalidInput(message, code="too_large")
        # Not the gateway's own words, so its status says nothing about a submission.
        return Unavailable(f"HTTP {status} came from a proxy, or from something that is not a Modelyard gateway")
    message, code = str(problem.get("message")), problem.get("code")
    if status in (400, 405, 413, 422):
        return InvalidInput(problem.get("reasons") or message, code=code)
    kind = Conflict if code == "quota_exceeded" else _KIND_OF_STATUS.get(status, Unavailable)
    return kind(message, code=code)


class Patience:
    """Lets a loop that has reached the gateway once ride out a restart."""

    def __init__(self) -> None:
        self.outage: Unavailable | None = None
        self._has_connected = False
        self._gives_up_at = 0.0

    def succeeded(self) -> None:
        self.outage, self._has_connected = None, True

    def failed(self, error: Unavailable) -> None:
        if self.outage is None:
            self._gives_up_at = time.monotonic() + OUTAGE_SECONDS
        self.outage = error
        if not self._has_connected or time.monotonic() > self._gives_up_at:
            raise error


def poll(read: Callable[[], T], standing: Callable[[T], str | None], timeout: float | None) -> T:
    """Reads until nothing is left to wait for. `standing` says what is, or None."""
    started, patience = time.monotonic(), Patience()
    while True:
        try:
            value = read()
        except Unavailable as error:
            patience.failed(error)
        else:
            patience.succeeded()
            if (awaited := standing(value)) is None:
                return value
        waited = time.monotonic() - started
        left = math.inf if timeout is None else timeout - waited
        if left <= 0:
            raise patience.outage or TimedOut(f"after {timeout:g} s, {awaited}")
        time.sleep(min(0.05 + waited / 100, 0.5, left))


class Connection:
    def __init__(self, url: str | None, key: str | None) -> None:
        url, key = locate(url, key)
        self.url = parse_url(url)
        if not (key.strip().isascii() and key.strip().isprintable() and key.strip()):
            raise InvalidInput("the key holds characters that an HTTP header cannot", code="invalid_key")
        is_local = self.url.host in ("127.0.0.1", "localhost", "::1")
        self.http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {key.strip()}"},
            timeout=_TIMEOUT,
            trust_env=not is_local,
            # Plain HTTP checks no certificate, and loading them takes longer than a whole request.
            verify=self.url.scheme == "https" or not is_local,
        )

    def request(self, method: str, path: str, **options: Any) -> Any:
        with self._open(method, path, **options) as response:
            try:
                return json.loads(response.read())
            except ValueError:
                raise error_of(None, response.status_code) from None

    def frames(self, method: str, path: str, **options: Any) -> Iterator[ServerSentEvent]:
        with self._open(method, path, **options) as response:
            yield from EventSource(response).iter_sse()

    def chunks(self, path: str, start: int) -> Iterator[bytes]:
        """A file, from the byte `start` on."""
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
        with self._open("GET", path, headers=headers) as response:
            to_skip = 0 if response.status_code == 206 else start  # A proxy may drop the range.
            for chunk in response.iter_bytes():
                if wanted := chunk[to_skip:]:
                    yield wanted
                to_skip = max(to_skip - len(chunk), 0)

    def json_lines(self, path: str, params: Mapping[str, Any]) -> Iterator[Any]:
        with self._open("GET", path, params=params, timeout=PATIENT) as response:
            yield from map(json.loads, response.iter_lines())

    def resumed_frames(self, path: str, params: Mapping[str, Any]) -> Iterator[ServerSentEvent]:
        """A stream of stored events, each once, across restarts of the gateway."""
        patience = Patience()
        position: dict[str, str] = {}
        while True:
            try:
                for frame in self.frames("GET", path, params=params, headers=position):
                    if frame.event == "error":
                        raise error_of(frame.json(), 401 if frame.json()["error"]["code"] == "invalid_key" else 503)
                    patience.succeeded()
                    position = {"Last-Event-ID": frame.id} if frame.id else position
                    if frame.data:
                        yield frame
                if not params["follow"]:
                    return
            except Unavailable as error:
                patience.failed(error)
            time.sleep(0.25)

    @contextmanager
    def _open(
        self, method: str, path: str, params: Mapping[str, Any] | None = None, **options: Any
    ) -> Iterator[httpx.Response]:
        given = {name: value for name, value in (params or {}).items() if value is not None}
        try:
            request = self.http.build_request(method, path, params=given or None, **options)
        except (TypeError, ValueError, httpx.InvalidURL) as error:
            raise InvalidInput(f"this cannot be sent: {error}") from None
        if (request.url.scheme, request.url.netloc) != (self.url.scheme, self.url.netloc):
            raise InvalidInput("path: give a route such as /submissions; the key is sent only to the gateway")
        try:
            response = self.http.send(request, stream=True)
            try:
                if not response.is_success:
                    raise error_of(_json_or_none(response.read()), response.status_code)
                yield response
            finally:
                response.close()
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
            if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
                raise Unavailable(f"cannot reach the gateway at {self.url}: {cause}", code="no_gateway") from None
            # The request may have arrived, and may take effect.
            raise Unavailable(f"the gateway at {self.url} did not answer: {cause}", code="no_answer") from None


def _json_or_none(body: bytes) -> Any:
    try:
        return json.loads(body)
    except ValueError:
        return None
