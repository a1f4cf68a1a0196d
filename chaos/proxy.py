"""A loopback TCP proxy that can lose requests or replies."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal, Self

from rig import free_port
from rig.machine import LOOPBACK

Direction = Literal["requests", "replies"]


class Proxy:
    def __init__(self) -> None:
        self.port = free_port()
        self.address = f"{LOOPBACK}:{self.port}"
        self.target_port = 0
        self.dropped: Counter[Direction] = Counter()
        self._dropping: set[Direction] = set()
        self._closing = threading.Event()
        self._listening = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    @contextmanager
    def dropping(self, direction: Direction) -> Iterator[None]:
        """Meanwhile, whatever goes that way ends its connection and is not delivered."""
        self._dropping.add(direction)
        try:
            yield
        finally:
            self._dropping.discard(direction)

    def drop_replies(self, count: int) -> None:
        enough, until = self.dropped["replies"] + count, time.monotonic() + 10
        with self.dropping("replies"):
            while self.dropped["replies"] < enough and time.monotonic() < until:
                time.sleep(0.005)

    def __enter__(self) -> Self:
        self._thread.start()
        self._listening.wait(10)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()

    async def _serve(self) -> None:
        server = await asyncio.start_server(self._connect, LOOPBACK, self.port)
        self._listening.set()
        await asyncio.to_thread(self._closing.wait)
        server.close()

    async def _connect(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError):
            replies, server = await asyncio.open_connection(LOOPBACK, self.target_port)
            await asyncio.gather(
                self._carry(requests, server, "requests"), self._carry(replies, client, "replies")
            )
        client.close()

    async def _carry(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter, way: Direction) -> None:
        try:
            while chunk := await source.read(1 << 18):
                if way in self._dropping:
                    self.dropped[way] += 1
                    return
                sink.write(chunk)
                await sink.drain()
        except OSError:
            pass
        finally:
            sink.close()
