"""`quorumbus worker` as a child process."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from rig.machine import LOOPBACK, free_port
from rig.process import Process, http_get


class WorkerProcess(Process):
    """A worker that counts as started once `/readyz` says so.

    `app` is MODULE:APP, imported from `cwd`. Each of `settings` becomes a `QUORUMBUS_*` variable
    (`partitions=2`), and `args` go on the command line. The log is `folder/worker-PORT.log`.
    """

    def __init__(
        self,
        app: str,
        *args: object,
        folder: Path,
        kafka: str,
        redis: str,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        **settings: object,
    ) -> None:
        port = free_port()
        self.http = f"{LOOPBACK}:{port}"
        settings = {"kafka": kafka, "redis": redis, "http": self.http, **settings}
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("QUORUMBUS_")}
        variables = {f"QUORUMBUS_{name.upper()}": str(value) for name, value in settings.items()}
        super().__init__(
            [sys.executable, "-m", "quorumbus", "worker", app, *args],
            folder / f"worker-{port}.log",
            env={**inherited, **variables, **(env or {})},
            cwd=cwd,
            ready=lambda: self.get("/readyz")[0] == 200,
        )

    def get(self, path: str) -> tuple[int, str]:
        """The status and body of `/healthz`, `/readyz` or `/metrics`; status 0 if nothing answers."""
        return http_get(self.http, path)
