"""What an upload and a pull share: their progress, and going on after a cut."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from modelyard._client.connection import Patience
from modelyard._domain.errors import Unavailable

T = TypeVar("T")

# What is being done, and how many of how many bytes are done. It may be called from any thread.
OnProgress = Callable[[str, int, int], object]

_PAUSE_SECONDS = 0.5
# Waiting mends neither.
_LASTING = ("disk_full", "artifact_damaged")


class Tally:
    def __init__(self, on_progress: OnProgress | None, label: str, total: int, done: int = 0) -> None:
        self._on_progress, self._label, self._total, self._done = on_progress, label, total, done
        self._lock = threading.Lock()
        self.add(0)

    def add(self, count: int) -> None:
        with self._lock:
            self._done += count
            if self._on_progress:
                self._on_progress(self._label, self._done, self._total)


def persistently(step: Callable[[], T], patience: Patience, is_wanted: Callable[[], bool] = lambda: True) -> T:
    """Repeat a step that is safe to repeat, until nothing at all has succeeded for the length of an outage."""
    while True:
        try:
            result = step()
        except Unavailable as error:
            if error.code in _LASTING or not is_wanted():
                raise
            if error.code != "overloaded":  # The gateway is at work on other transfers, which end.
                patience.failed(error)
            time.sleep(_PAUSE_SECONDS)
        else:
            patience.succeeded()
            return result
