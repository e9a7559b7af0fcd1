"""What the local back end writes down about a model server, and the process that it stands for."""

from contextlib import suppress

import psutil
from pydantic import BaseModel

from modelyard._runtime.processes import any_suspended, is_running, with_descendants


class Entry(BaseModel):
    generation: int
    demand: dict[str, int | float]
    port: int
    gpus: list[str] = []
    # Its part of each.
    gpu_share: float = 1.0
    # Its TMPDIR, which a killed server cannot clear for itself. Not in the home: socket paths must be short.
    temporary: str = ""
    pid: int | None = None
    started: float = 0.0
    # Where its lines begin in the log, after those of the processes that it replaced.
    log_start: int = 0

    def process(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid) if self.pid else None
            if process and is_running(process) and self._describes(process):
                return process
        return None

    def is_suspended(self) -> bool:
        """Whether it or its engine has been stopped by a signal."""
        process = self.process()
        return process is not None and any_suspended(with_descendants(process))

    def _describes(self, process: psutil.Process) -> bool:
        """Ids are reused. A start time moves when the clock is set, and an environment is empty for a first instant."""
        return abs(process.create_time() - self.started) < 2 or process.environ().get("TMPDIR") == self.temporary
