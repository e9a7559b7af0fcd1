"""One supervised process."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from modelyard._runtime.backoff import backoff
from modelyard._runtime.event_loop import HEARTBEAT_FD
from modelyard._runtime.exit_reason import exit_reason_in

ROUND_SECONDS = 0.1
# Imports on a busy machine, or the recovery of a large store, come before the first sign of life.
_PATIENCE_AT_START = 5
# A process that lived this long was not in a crash loop, so its restart is prompt.
_STABLE_SECONDS = 5.0
_LARGEST_LOG = 32 * 2**20


@dataclass
class Child:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str]
    log: Path
    listener: socket.socket | None = None
    process: subprocess.Popen[bytes] = field(init=False)
    _started_at: float = 0.0
    _crashes_in_a_row: int = 0
    _restart_at: float | None = None

    # Counted in rounds, so that a machine that slept does not find everything frozen.
    _silent_seconds: float = 0.0
    _is_starting: bool = True
    _heartbeats: tuple[int, int] = field(default_factory=os.pipe)

    def start(self) -> None:
        for end in self._heartbeats:
            os.set_blocking(end, False)
        self._read_heartbeats()  # The last process's.
        inherited = {HEARTBEAT_FD: self._heartbeats[1]}
        if self.listener:
            inherited["MODELYARD_LISTEN_FD"] = self.listener.fileno()
        with ExitStack() as files:
            output = subprocess.DEVNULL
            with suppress(OSError):  # Better without a log than not at all.
                output = files.enter_context(self.log.open("ab")).fileno()
            self.process = subprocess.Popen(
                self.command,
                env={**self.environment, **{name: str(number) for name, number in inherited.items()}},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=list(inherited.values()),
                start_new_session=True,  # Ctrl-C reaches only the launcher, which stops things in order.
            )
        self._started_at, self._restart_at = time.monotonic(), None
        self._silent_seconds, self._is_starting = 0.0, True

    def close(self) -> None:
        self.process.poll()
        for end in self._heartbeats:
            os.close(end)

    def heard(self) -> None:
        self._silent_seconds, self._is_starting = 0.0, False

    def keep_alive(self, frozen_seconds: float) -> str | None:
        """Call it once a round. Returns a line for the user when it notices a death or a freeze."""
        self._rotate_log()
        now = time.monotonic()
        if (status := self.process.poll()) is None:
            return self._kill_if_frozen(frozen_seconds)
        if self._restart_at is not None:
            if now >= self._restart_at:
                self.start()
            return None
        is_looping = now - self._started_at < _STABLE_SECONDS
        self._crashes_in_a_row = self._crashes_in_a_row + 1 if is_looping else 1
        self._restart_at = now + backoff(self._crashes_in_a_row, first=0.25, longest=15)
        return f"{self.name} exited with status {status}; restarting it. Its log is {self.log}"

    def exit_reason(self) -> str:
        return exit_reason_in(self.log)

    def _kill_if_frozen(self, frozen_seconds: float) -> str | None:
        self._silent_seconds += ROUND_SECONDS
        self._read_heartbeats()
        limit = frozen_seconds * (_PATIENCE_AT_START if self._is_starting else 1)
        if self._silent_seconds < limit:
            return None
        self.heard()
        self.process.kill()
        return f"{self.name} showed no sign of life for {limit:g} s; killing it"

    def _read_heartbeats(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._heartbeats[0], 2**16)
            self.heard()

    def _rotate_log(self) -> None:
        with suppress(OSError):
            size = self.log.stat().st_size
            # The copy must not take the last of the disk.
            if size > _LARGEST_LOG and shutil.disk_usage(self.log).free > 2 * size:
                shutil.copyfile(self.log, self.log.with_suffix(".log.1"))
                os.truncate(self.log, 0)
