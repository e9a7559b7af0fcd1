"""The model's own chat template, rendered in a sandboxed child process. Every call blocks."""

import json
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

from modelyard import InvalidInput, Unavailable
from modelyard._runtime.processes import cpu_seconds
from modelyard_predictor.environment import child_environment

Message = dict[str, str]

_LOOK_SECONDS = 1.0
_IDLE_LOOKS = 3


class ChatTemplate:
    def __init__(self, source: str, named_tokens: dict[str, str]) -> None:
        self._source = source
        self._named_tokens = named_tokens
        self._lock = threading.Lock()
        self._worker = self._start()
        self._closed = threading.Event()
        threading.Thread(target=self._kill_when_frozen, daemon=True).start()

    def render(self, messages: list[Message]) -> str:
        try:
            return self._render(messages)
        except InvalidInput as refusal:
            # Gemma's and Mistral's templates, among others, take only user and assistant turns that alternate.
            alternating = _alternating(messages)
            if refusal.code != "template_refused" or alternating == messages:
                raise
        return self._render(alternating)

    def close(self) -> None:
        self._closed.set()
        self._stop()

    def _stop(self) -> None:
        self._worker.kill()
        with suppress(BrokenPipeError):
            self._worker.communicate()

    def _render(self, messages: list[Message]) -> str:
        variables = {"messages": messages, "add_generation_prompt": True, "tools": None, **self._named_tokens}
        with self._lock:
            line = self._ask(variables) or self._ask(variables)
        if line is None:
            raise Unavailable("the process that renders the chat template does not run", code="template_unavailable")
        answer: dict[str, str] = json.loads(line)
        if "error" in answer:
            raise InvalidInput(f"the model's chat template failed: {answer['error']}", code="template_refused")
        return answer["text"]

    def _ask(self, variables: object) -> str | None:
        """None if the worker was killed, which is no fault of the template's."""
        if self._worker.poll() is not None:
            self._restart()
        _send(self._worker, variables)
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
            env=child_environment(),
            text=True,
            start_new_session=True,
        )
        _send(worker, self._source)
        return worker


def _send(worker: subprocess.Popen[str], value: object) -> None:
    with suppress(BrokenPipeError):  # The missing answer reports it.
        print(json.dumps(value), file=worker.stdin, flush=True)


def _alternating(messages: list[Message]) -> list[Message]:
    merged: list[Message] = []
    for message in messages:
        role = "assistant" if message["role"] == "assistant" else "user"
        if merged and merged[-1]["role"] == role:
            merged[-1]["content"] += f"\n\n{message['content']}"
        else:
            merged.append({"role": role, "content": message["content"]})
    return merged
