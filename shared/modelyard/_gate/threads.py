"""Keeps the bus on an event loop of its own, apart from the one on which users' code runs."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

T = TypeVar("T")


async def in_another_thread(main: Coroutine[Any, Any, None]) -> None:
    """Cancelling this cancels `main`, and waits for it to end."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    task = runner.get_loop().create_task(main)

    def run() -> None:
        with runner:
            runner.run(asyncio.wait([task]))

    with ThreadPoolExecutor(1) as thread:
        ended = asyncio.wrap_future(thread.submit(run))
        try:
            await asyncio.shield(ended)
        finally:
            if not task.done():
                task.get_loop().call_soon_threadsafe(task.cancel)
            await ended
    task.result()


class CallersLoop:
    """The loop that enters this. On leaving, it waits for what was cancelled to clean up."""

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        self._running: set[asyncio.Task[Any]] = set()
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*self._running, return_exceptions=True)

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """To be awaited on another loop."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._noted(work), self._loop))

    async def _noted(self, work: Coroutine[Any, Any, T]) -> T:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return await task
