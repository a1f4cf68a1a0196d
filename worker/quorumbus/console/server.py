"""Listens on an address, and serves a console there."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from quorumbus import limits
from quorumbus.console.app import create_app
from quorumbus.console.guard import is_loopback
from quorumbus.console.settings import ConsoleSettings
from quorumbus.errors import SetupError
from quorumbus.runtime.backend import Backend


def listen(host: str, port: int, settings: ConsoleSettings) -> socket.socket:
    if settings.users is None and (settings.allowed_hosts or not is_loopback(host)):
        what = "--allowed-hosts" if is_loopback(host) else f"--host {host}"
        raise SetupError(
            f"{what} lets other machines in, so it needs --users-file; "
            "make one with `quorumbus passwd NAME > users`"
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except (OSError, ValueError, TypeError) as error:
        raise SetupError(f"cannot listen on {host} port {port}: {error}; see --host and --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the command handles them, since it has more to stop


@asynccontextmanager
async def serving(
    backend: Backend, settings: ConsoleSettings, listener: socket.socket
) -> AsyncIterator[None]:
    server = _Server(
        uvicorn.Config(
            create_app(backend, settings),
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
            h11_max_incomplete_event_size=limits.REQUEST_HEAD_BYTES,
        )
    )
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
