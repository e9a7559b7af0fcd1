"""The model's own chat template, rendered in a sandboxed child process. Every call blocks."""

import json
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

import psutil

from modelyard import InvalidInput, Unavailable
from modelyard._runtime.processes import cpu_seconds
from modelyard_predictor.environment import child_environment
from modelyard_predictor.prompts.messages import SYSTEM_ROLES, Message, arrangements

_LOOK_SECONDS = 1.0
_IDLE_LOOKS = 3
# Digits, which no change of case or escaping alters.
_TRACER = "73019462855{:04}"


class ChatTemplate:
    def __init__(self, source: str, named_tokens: dict[str, str]) -> None:
        self._source = source
        self._named_tokens = named_tokens
        self._lock = threading.Lock()
        self._worker = self._start()
        self._closed = threading.Event()
        threading.Thread(target=self._kill_when_frozen, daemon=True).start()

    def render(self, messages: list[Message], kwargs: Mapping[str, object]) -> str:
        """With the messages rearranged no more than it takes for the template to accept them and show them all."""
        if "developer" not in self._source:  # OpenAI's newer name for the system role.
            messages = [each | {"role": "system"} if each["role"] == "developer" else each for each in messages]
        incomplete, refusals = [], []
        for arranged in arrangements(messages):
            try:
                text = self.render_as_given(arranged, kwargs)
                if self._shows_system_messages(arranged, kwargs):
                    return text
                incomplete.append(text)
            except InvalidInput as refusal:
                if refusal.code != "template_refused":
                    raise
                refusals.append(refusal)
        if not incomplete:
            raise refusals[-1]
        return incomplete[0]

    def render_as_given(
        self, messages: list[Message], kwargs: Mapping[str, object], now: datetime | None = None
    ) -> str:
        given = {"messages": messages, "add_generation_prompt": True, "tools": None, "documents": None}
        question = [{**given, **self._named_tokens, **kwargs}, (now or datetime.now().astimezone()).isoformat()]
        with self._lock:
            line = self._ask(question) or self._ask(question)
        if line is None:
            raise Unavailable("the process that renders the chat template does not run", code="template_unavailable")
        answer: dict[str, str] = json.loads(line)
        if "error" in answer:
            raise InvalidInput(f"the model's chat template failed: {answer['error']}", code="template_refused")
        return answer["text"]

    def close(self) -> None:
        self._closed.set()
        self._stop()

    def _stop(self) -> None:
        self._worker.kill()
        with suppress(BrokenPipeError):
            self._worker.communicate()

    def _shows_system_messages(self, messages: list[Message], kwargs: Mapping[str, object]) -> bool:
        """Some templates pass over them, or over all but the first. Others reword them, hence the tracers."""
        tracers = {at: _TRACER.format(at) for at, message in enumerate(messages) if message["role"] in SYSTEM_ROLES}
        if not tracers:
            return True
        traced = [each | {"content": each["content"] + tracers.get(at, "")} for at, each in enumerate(messages)]
        text = self.render_as_given(traced, kwargs)
        return all(tracer in text for tracer in tracers.values())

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
            env=child_environment(),
            text=True,
            start_new_session=True,
        )
        _send(worker, self._source)
        return worker


def _send(worker: subprocess.Popen[str], value: object) -> None:
    with suppress(BrokenPipeError):  # The missing answer reports it.
        print(json.dumps(value), file=worker.stdin, flush=True)
