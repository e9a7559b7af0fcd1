"""What each group of the client's methods stands on."""

from collections.abc import Iterator, Mapping
from typing import Any, Self
from urllib.parse import quote

from modelyard._client.connection import Connection
from modelyard._domain.errors import InvalidInput


class Routes:
    def __init__(self, url: str | None = None, key: str | None = None) -> None:
        self._connection = Connection(url, key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.http.close()

    def request(self, method: str, path: str, *, params: Mapping[str, Any] | None = None, json: Any = None) -> Any:
        """Call any route, and return its JSON."""
        return self._connection.request(method, path, params=params, json=json)

    def _pages(self, path: str, params: dict[str, Any]) -> Iterator[dict[str, Any]]:
        yield (page := self.request("GET", path, params=params))
        while page["next"] is not None:
            yield (page := self.request("GET", path, params=params | {"cursor": page["next"]}))


def path_of(*segments: str) -> str:
    """A name stays one segment. Servers decode an escaped slash before they route, so those cannot be sent."""
    if any("/" in segment or not segment.strip(".") for segment in segments):
        raise InvalidInput("an id or a name cannot be empty or hold a slash; an id looks like acme-model_v1")
    return "".join(f"/{quote(segment, errors='replace')}" for segment in segments)
