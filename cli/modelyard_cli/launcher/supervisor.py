"""Restarts what has died or frozen, and a NATS that has stopped storing."""

import asyncio
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress

from modelyard._bus.connection import connect
from modelyard._bus.health import Unwritable, check_writes
from modelyard._domain.errors import Unavailable
from modelyard._runtime.event_loop import in_background
from modelyard_cli.launcher.child import ROUND_SECONDS, Child
from modelyard_cli.launcher.settings import LauncherSettings

_PROBE_SECONDS = 2.0
_ROOM_FOR_NATS = 16 * 2**20


class Supervisor(threading.Thread):
    """`nats` is None where the server is not the launcher's own."""

    def __init__(
        self, services: list[Child], nats: Child | None, settings: LauncherSettings, say: Callable[[str], None]
    ) -> None:
        super().__init__(daemon=True)
        self._children = [nats, *services] if nats else services
        self._nats = nats
        self._settings = settings
        self._say = say
        self._stopping = threading.Event()

    def run(self) -> None:
        asyncio.run(self._supervise())

    def stop(self) -> None:
        self._stopping.set()
        if self.is_alive():
            self.join()

    async def _supervise(self) -> None:
        async with in_background(*([self._watch_writes(self._nats)] if self._nats else [])):
            while not self._stopping.is_set():
                for child in self._children:
                    with suppress(OSError):  # Out of disk or of processes: the next round tries again.
                        if news := child.keep_alive(self._settings.frozen_seconds):
                            self._say(news)
                await asyncio.sleep(ROUND_SECONDS)

    async def _watch_writes(self, nats: Child) -> None:
        """NATS may refuse writes until it is restarted, which helps only once there is room."""
        refusals = refusals_with_room = 0
        async with connect("launcher", self._settings) as bus:
            while True:
                try:
                    await check_writes(bus, every_stream=True)
                    nats.heard()
                    refusals = refusals_with_room = 0
                except Unwritable as error:
                    nats.heard()
                    refusals += 1
                    refusals_with_room = refusals_with_room + 1 if self._has_room() else 0
                    # At 2, 4, 8 and so on: one refusal may pass, and a restart may not be the cure.
                    if refusals_with_room > 1 and refusals_with_room.bit_count() == 1:
                        nats.process.terminate()
                    if refusals == 2:
                        with suppress(OSError):
                            self._say(f"{error.message}. It is restarted once {_ROOM_FOR_NATS >> 20} MiB are free.")
                except Unavailable:
                    pass  # Silence is for `keep_alive` to judge.
                await asyncio.sleep(_PROBE_SECONDS)

    def _has_room(self) -> bool:
        with suppress(OSError):
            return shutil.disk_usage(self._settings.home / "nats").free >= _ROOM_FOR_NATS
        return True
