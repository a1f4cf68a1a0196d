"""A lean HTTP client for load."""

import asyncio
import re

import msgspec

from benchmarks.workload import Invalid


class Poster:
    """JSON over kept-alive HTTP/1.1. A general client would take CPU from the system that it measures."""

    _HEAD = b"POST %b HTTP/1.1\r\nhost: localhost\r\ncontent-type: %b\r\ncontent-length: %d"
    _LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)

    def __init__(self, port: int, content_type: bytes = b"application/json") -> None:
        self._port = port
        self._content_type = content_type
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def post(self, path: str, value: object) -> None:
        body = msgspec.json.encode(value)
        reader, writer = (
            self._idle.pop() if self._idle else await asyncio.open_connection("127.0.0.1", self._port)
        )
        writer.write(self._HEAD % (path.encode(), self._content_type, len(body)) + b"\r\n\r\n" + body)
        head = await reader.readuntil(b"\r\n\r\n")
        length = self._LENGTH.search(head)
        if not (length and head.startswith(b"HTTP/1.1 2")):
            raise Invalid(f"{path} was answered with {head + await reader.read(1000)!r}")
        await reader.readexactly(int(length[1]))
        self._idle.append((reader, writer))

    def close(self) -> None:
        for _, writer in self._idle:
            writer.close()
