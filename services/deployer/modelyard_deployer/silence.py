"""How long a model server has left its probes unanswered."""

import time

from modelyard._runtime.processes import FROZEN_SECONDS
from modelyard_deployer.probe import PROBE_SECONDS


class Silence:
    """Counts no more than a round of probing at a time, so that a pause of the deployer is not held against it."""

    def __init__(self, since: float, interval: float) -> None:
        self._noted_at = since
        self._longest_step = PROBE_SECONDS + interval
        self._cpu_seconds: float | None = None
        self._seconds = self._idle_seconds = 0.0

    def note(self, cpu_seconds: float | None) -> None:
        """One more probe went unanswered."""
        now = time.monotonic()
        step = min(now - self._noted_at, self._longest_step)
        self._seconds += step
        self._idle_seconds = min(step, PROBE_SECONDS) + (self._idle_seconds if cpu_seconds == self._cpu_seconds else 0)
        self._noted_at, self._cpu_seconds = now, cpu_seconds

    def means_down(self, patience: float) -> bool:
        """A server that is seen to use the CPU may only be slow, so it has longer."""
        return self._idle_seconds >= FROZEN_SECONDS or self._seconds >= patience
