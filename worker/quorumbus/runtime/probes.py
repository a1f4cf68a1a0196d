"""`/healthz`, `/readyz` and `/metrics`, served from a thread so that a blocked event loop can be reported."""

import asyncio
import socket
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.metrics_core import Metric

from quorumbus.errors import SetupError

Returned = TypeVar("Returned")
_ANSWER_SECONDS = 4  # under the chart's probe timeout, so that the reason is seen
_BLOCKED = f"the event loop has not answered for {_ANSWER_SECONDS} s; is an async handler blocking it?"


class Watched(Protocol):
    async def faults(self) -> list[str]:
        """What is wrong, and a restart may cure."""

    async def obstacles(self) -> list[str]:
        """Whatever keeps it from doing all of its work now."""

    async def metrics(self) -> list[Metric]: ...


class Probes:
    def __init__(self) -> None:
        self._watched: tuple[Watched, asyncio.AbstractEventLoop] | None = None
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        self._scrape = make_wsgi_app(registry)

    def watch(self, watched: Watched) -> None:
        """Until this is called, on the event loop, the process is healthy and not ready."""
        self._watched = watched, asyncio.get_running_loop()

    @contextmanager
    def serving(self, host: str, port: int) -> Iterator[None]:
        class Server(ThreadingWSGIServer):
            address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

            def handle_error(self, *_: object) -> None:
                """A client that hangs up or stays silent is not worth a traceback."""

        try:
            server = Server((host, port), _Request)
        except OSError as error:
            raise SetupError(f"--http cannot listen on {host}:{port}: {error.strerror or error}") from None
        server.set_app(self._respond)
        threading.Thread(target=server.serve_forever, args=(0.2,), name="probes", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
            server.server_close()

    def collect(self) -> Iterable[Metric]:
        return self._ask(lambda watched: watched.metrics(), [])

    def _respond(self, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path, status = request["PATH_INFO"], "503 Service Unavailable"
        try:
            if path == "/metrics":
                return list(self._scrape(request, start))
            if path == "/healthz":
                lines = self._ask(lambda watched: watched.faults(), list[str]())
            elif path == "/readyz":
                lines = self._ask(lambda watched: watched.obstacles(), ["starting"])
            else:
                status, lines = "404 Not Found", ["there are /healthz, /readyz and /metrics"]
        except TimeoutError:
            lines = [_BLOCKED]
        start(status if lines else "200 OK", [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{line}\n".encode(errors="replace") for line in lines or ["ok"]]

    def _ask(self, question: Callable[[Watched], Coroutine[Any, Any, Returned]], early: Returned) -> Returned:
        if self._watched is None or self._watched[1].is_closed():
            return early
        watched, loop = self._watched
        return asyncio.run_coroutine_threadsafe(question(watched), loop).result(_ANSWER_SECONDS)


class _Request(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: object) -> None:
        """Probes come every few seconds."""
