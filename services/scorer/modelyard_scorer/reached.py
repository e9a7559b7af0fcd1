from collections.abc import Awaitable, Callable
from typing import NamedTuple

from modelyard import Record
from modelyard._inference.endpoint import Endpoint


class Reached(NamedTuple):
    """The model that a reference stands for: an id, an alias, an endpoint, or in a command also a URL."""

    # Its id where Modelyard serves it, and then it has a record.
    name: str
    endpoint: Endpoint
    record: Record | None = None

    @property
    def identity(self) -> str:
        """Changes with the model, as far as that can be seen from here."""
        return f"{self.name} {self.record.build}" if self.record else f"{self.endpoint.shown} {self.endpoint.model}"


Reach = Callable[[str], Awaitable[Reached]]
