"""A judge in a child process. It loads without blocking the service, and a stalled download can be killed."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import psutil

from modelyard import Unavailable
from modelyard._runtime.exit_hook import KILL_GROUP, ExitHook
from modelyard._runtime.processes import FROZEN_SECONDS, cpu_seconds
from modelyard_scorer.judges.base import UNAVAILABLE, Judgement, Passage
from modelyard_scorer.settings import ScorerSettings

# A hub that has not sent one small file by then is not going to send the weights.
_FIRST_CONTACT_SECONDS = 30.0
_LOAD_SECONDS = 300.0
_LONGEST_LINE = 2**24
_QUIET = {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "HF_HUB_VERBOSITY": "error", "TRANSFORMERS_VERBOSITY": "error"}
# Threads that spin while they wait collapse when an engine shares the cores.
_POLITE = {"OMP_WAIT_POLICY": "passive"}


class LocalJudge:
    def __init__(self, name: str, settings: ScorerSettings) -> None:
        self.name = name
        self.identity = f"{name} {settings.judge_threshold} {settings.judge_safe_labels}"
        self._settings = settings
        self._child: Process | None = None
        self._kill: ExitHook
        self._lock = asyncio.Lock()
        self._numbers = count()

    async def start(self) -> None:
        async with self._lock:
            await self._running_child()

    async def judge(self, passages: Sequence[Passage]) -> list[Judgement]:
        async with self._lock:
            child, number = await self._running_child(), next(self._numbers)
            assert child.stdin
            child.stdin.write(json.dumps([number, [passage.text for passage in passages]]).encode() + b"\n")
            watchdog = asyncio.create_task(self._kill_when_frozen(child))
            try:
                # The answer to a cancelled call may still be ahead of ours.
                while (answer := await self._hear(child))["number"] != number:
                    pass
            finally:
                watchdog.cancel()
        threshold = self._settings.judge_threshold
        return [
            Judgement(risk, risk >= threshold, kind if risk >= threshold else None) for risk, kind in answer["risks"]
        ]

    async def aclose(self) -> None:
        child, self._child = self._child, None
        if child:
            self._kill.run()
            await child.communicate(b"")

    async def _kill_when_frozen(self, child: Process) -> None:
        """It owes an answer, so it must be using the CPU. The next call starts another."""
        with suppress(psutil.NoSuchProcess):
            process, used = psutil.Process(child.pid), None
            while (now := cpu_seconds([process])) != used:
                used = now
                await asyncio.sleep(FROZEN_SECONDS)
            self._kill.run()

    async def _running_child(self) -> Process:
        if self._child and self._child.returncode is None:
            return self._child
        await self.aclose()
        command = (sys.executable, "-P", "-m", "modelyard_scorer.judges.child")
        self._child = child = await asyncio.create_subprocess_exec(
            *(*command, self.name, self._settings.judge_safe_labels),
            stdin=PIPE,
            stdout=PIPE,
            env=_QUIET | _POLITE | dict(os.environ),
            limit=_LONGEST_LINE,
            start_new_session=True,  # Ctrl-C is ours to handle.
        )
        self._kill = ExitHook(KILL_GROUP, child.pid)
        try:
            await self._until_ready(child)
        except BaseException:
            await self.aclose()
            raise
        return child

    async def _until_ready(self, child: Process) -> None:
        fetch = self._settings.judge_fetch_timeout
        limits = {"starting": _LOAD_SECONDS, "connecting": min(fetch, _FIRST_CONTACT_SECONDS), "downloading": fetch}
        stage = "starting"
        while stage != "ready":
            limit = limits.get(stage, _LOAD_SECONDS)
            try:
                async with asyncio.timeout(limit):
                    stage = (await self._hear(child))["stage"]
            except TimeoutError:
                raise self._unavailable(f"it was still {stage} after {limit:g} s") from None

    async def _hear(self, child: Process) -> Any:
        assert child.stdout
        line = await child.stdout.readline()
        message = json.loads(line) if line.endswith(b"\n") else {"error": "its process ended"}
        if "error" in message:
            await self.aclose()
            raise self._unavailable(message["error"])
        return message

    def _unavailable(self, cause: str) -> Unavailable:
        return Unavailable(f"the judge {self.name} is unavailable ({cause})", code=UNAVAILABLE)
