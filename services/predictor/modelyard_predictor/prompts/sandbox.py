"""The child process that runs a model's templates. Every call blocks."""

import json
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

import psutil

from modelyard import InvalidInput, Unavailable
from modelyard._runtime.processes import cpu_seconds
from modelyard_predictor.environment import child_environment

_LOOK_SECONDS = 1.0
_IDLE_LOOKS = 3


class Sandbox:
    def __init__(self, chat_template: str) -> None:
        self._source = chat_template
        self._lock = threading.Lock()
        self._worker = self._start()
        self._closed = threading.Event()
        threading.Thread(target=self._kill_when_frozen, daemon=True).start()

    def run(self, *question: object) -> Any:
        with self._lock:
            line = self._ask(question) or self._ask(question)
        if line is None:
            raise Unavailable("the process that renders the chat template does not run", code="template_unavailable")
        answer = json.loads(line)
        if "error" in answer:
            raise InvalidInput(f"the model's chat template failed: {answer['error']}", code="template_refused")
        return answer["result"]

    def close(self) -> None:
        self._closed.set()
        self._stop()

    def _stop(self) -> None:
        self._worker.kill()
        with suppress(BrokenPipeError):
            self._worker.communicate()

    def _ask(self, question: object) -> str | None:
        """None if the worker was killed, which is no fault of the template's."""
        if self._worker.poll() is not None:
            self._restart()
        _send(self._worker, question)
        assert self._worker.stdout is not None
        line: str = self._worker.stdout.readline()
        if line.endswith("\n"):
            return line
        if self._worker.wait() == -signal.SIGKILL:
            return None
        raise InvalidInput("the model's chat template ran for too long", code="template_too_slow")

    def _kill_when_frozen(self) -> None:
        """The kernel limits a worker that runs. This is for one that owes an answer and does not."""
        used, idle_looks = None, 0
        while not self._closed.wait(_LOOK_SECONDS):
            worker, before, used = self._worker, used, None
            if self._lock.locked():
                with suppress(psutil.NoSuchProcess):
                    used = cpu_seconds([psutil.Process(worker.pid)])
            idle_looks = idle_looks + 1 if used is not None and used == before else 0
            if idle_looks >= _IDLE_LOOKS:
                worker.kill()
                idle_looks = 0

    def _restart(self) -> None:
        self._stop()
        self._worker = self._start()

    def _start(self) -> subprocess.Popen[str]:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "modelyard_predictor.prompts.template_worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # numpy would reserve memory for a thread on each core.
            env=child_environment() | {"OPENBLAS_NUM_THREADS": "1"},
            text=True,
            start_new_session=True,
        )
        _send(worker, self._source)
        return worker


def _send(worker: subprocess.Popen[str], value: object) -> None:
    with suppress(BrokenPipeError):  # The missing answer reports it.
        print(json.dumps(value), file=worker.stdin, flush=True)
