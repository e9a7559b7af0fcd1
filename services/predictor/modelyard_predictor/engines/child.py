"""An engine's HTTP server as a child process, on a Unix socket that only this user can open."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
import psutil

from modelyard import InvalidInput, ModelyardError, Unavailable
from modelyard._runtime.exit_hook import KILL_GROUP, ExitHook
from modelyard._runtime.processes import any_suspended, cpu_seconds, with_descendants
from modelyard_predictor.engines.interface import Activity
from modelyard_predictor.engines.output import Output
from modelyard_predictor.environment import child_environment

_LONGEST_SOCKET_FOLDER = 70
# Another start may find the memory, the device or the address free.
_PASSING = re.compile(r"memory|alloc|in use|timed? ?out|CUDA error|CUDA driver|NCCL|device.* busy", re.IGNORECASE)


class ChildServer:
    def __init__(self, name: str, command: Callable[[str], Sequence[str]], env: Mapping[str, str]) -> None:
        """`command` is given the path of the socket to listen on."""
        self._name = name
        temporary = tempfile.gettempdir()
        folder = tempfile.mkdtemp(
            prefix="modelyard-", dir=temporary if len(temporary) < _LONGEST_SOCKET_FOLDER else "/tmp"
        )
        self._socket = os.path.join(folder, "engine.sock")
        try:
            # In a session of its own, so that a signal to the predictor's group leaves it running for the drain.
            self._process = subprocess.Popen(
                command(self._socket),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=child_environment() | dict(env),
                start_new_session=True,
            )
        except OSError as error:
            shutil.rmtree(folder)
            raise Unavailable(f"{name} cannot be started: {error}", code="engine_missing") from None
        self._end = ExitHook(f'{KILL_GROUP}; rm -rf "$2"', self._process.pid, folder)
        self._root = psutil.Process(self._process.pid)
        self._output = Output()
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()

    async def ready(self, model_fault: re.Pattern[str]) -> None:
        """`model_fault` matches the output of an engine that could never load this model."""
        while self._process.poll() is None:
            with suppress(aiohttp.ClientError, TimeoutError):
                async with asyncio.timeout(5), self._session() as session, session.get("/health") as response:
                    if response.ok:
                        return
            await asyncio.sleep(0.03)
        cause = await self._cause_of_death()
        if model_fault.search(cause):
            raise InvalidInput(cause, code="model_not_servable")
        may_pass = self._process.returncode < 0 or _PASSING.search(cause)
        raise Unavailable(cause, code="engine_died" if may_pass else "engine_cannot_start")

    async def watch(self) -> None:
        while self._process.poll() is None:
            await asyncio.sleep(0.2)
        raise Unavailable(await self._cause_of_death(), code="engine_died")

    def activity(self) -> Activity:
        processes = with_descendants(self._root)
        return Activity(cpu_seconds(processes), any_suspended(processes))

    async def get(self, path: str) -> dict[str, Any]:
        async with self._asked("GET", path) as response:
            return self._event(await response.read())

    async def post(self, path: str, body: object) -> dict[str, Any]:
        async with self._asked("POST", path, body) as response:
            return self._event(await response.read())

    async def stream(self, path: str, body: object, take: Callable[[dict[str, Any]], bool]) -> None:
        """Give `take` each server-sent event, until it says that it has had the last one it needs."""
        async with self._asked("POST", path, body) as response:
            rest = b""
            while data := await response.content.readany():
                *lines, rest = (rest + data).split(b"\n")
                for line in lines:
                    if line.startswith(b"data: {") and take(self._event(line.removeprefix(b"data: "))):
                        return
        raise Unavailable(f"{self._name} ended a reply early", code="engine_failed")

    def close(self) -> None:
        self._end.run()
        self._process.kill()
        self._process.wait()
        self._reader.join(timeout=1)

    @asynccontextmanager
    async def _asked(self, method: str, path: str, body: object = None) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with self._session() as session, session.request(method, path, json=body) as response:
                if not response.ok:
                    raise self._failure(await response.text(errors="replace"), response.status)
                yield response
        except aiohttp.ClientError as error:
            raise Unavailable(f"{self._name} stopped answering: {error}", code="engine_failed") from None

    def _session(self) -> aiohttp.ClientSession:
        """One for each request, since closing its connection is what stops a generation."""
        connector = aiohttp.UnixConnector(self._socket)
        return aiohttp.ClientSession("http://engine", connector=connector, timeout=aiohttp.ClientTimeout(total=None))

    def _event(self, data: bytes) -> dict[str, Any]:
        event: dict[str, Any] = json.loads(data.decode(errors="replace"))
        if "error" in event:
            raise self._failure(json.dumps(event))
        return event

    def _failure(self, body: str, status: int = 500) -> ModelyardError:
        with suppress(ValueError, KeyError, TypeError):
            body = json.loads(body)["error"]["message"]
        if status == 400:
            return InvalidInput(f"{self._name} refused the request: {body[:500]}", code="invalid_request")
        return Unavailable(f"{self._name} failed: {body[:500]}", code="engine_failed")

    def _read_output(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as output:
            for raw in output:
                if line := raw.decode(errors="replace").rstrip()[:1000]:
                    self._output.add(line)

    async def _cause_of_death(self) -> str:
        await asyncio.to_thread(self._reader.join, 2)
        status = self._process.returncode
        how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        if status == -signal.SIGKILL:
            return f"{self._name} was killed, perhaps for lack of memory"
        return f"{self._name} {how}: {self._output.cause()}"
