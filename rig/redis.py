"""Redis, or a server that speaks its protocol, as one process on loopback."""

from collections.abc import Sequence
from pathlib import Path

from rig.machine import LOOPBACK, free_port, program
from rig.process import Process

STARTED = "Ready to accept connections"
DURABLE = ("--appendonly", "yes", "--appendfsync", "always", "--maxmemory-policy", "noeviction", "--save", "")


class Redis(Process):
    """A durable server at `url`, with its data under `folder`. `args` come last, so they win."""

    def __init__(
        self,
        folder: Path,
        *,
        port: int | None = None,
        args: Sequence[object] = (),
        binary: str = "redis-server",
    ) -> None:
        self.port = port or free_port()
        self.address = f"{LOOPBACK}:{self.port}"
        self.url = f"redis://{self.address}"
        self.data = folder / f"redis-{self.port}"
        self.data.mkdir(parents=True, exist_ok=True)
        server = program(binary, f"the {binary} package")
        super().__init__(
            [server, "--bind", LOOPBACK, "--port", self.port, "--dir", self.data, *DURABLE, *args],
            folder / f"redis-{self.port}.log",
            # The log tells it also for a server that asks for TLS or a password.
            ready=lambda: STARTED in self.log,
        )
