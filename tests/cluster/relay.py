"""A TCP relay to a server of the test's own, which can be cut or slowed."""

import asyncio
import time
from contextlib import suppress


class Relay:
    def __init__(self, target_port: int):
        self._target_port = target_port
        self._open: set[asyncio.StreamWriter] = set()
        self.is_cut = False
        self.refused = 0
        self.delay = 0  # Seconds that data is held back, each way.

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self.cut()
        self._server.close()

    def cut(self):
        self.is_cut = True
        while self._open:
            self._open.pop().transport.abort()

    async def _accept(self, reader, writer):
        if self.is_cut:
            self.refused += 1
            writer.transport.abort()
            return
        self._open.add(writer)
        with suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target_port)
            await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer))
        writer.close()

    async def _pump(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                arrived = time.monotonic()
                while time.monotonic() < arrived + self.delay:
                    await asyncio.sleep(0.01)
                writer.write(data)
        writer.close()
