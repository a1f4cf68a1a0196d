"""A child process with a log file, which can be stopped, killed, paused and started again."""

import http.client
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

T = TypeVar("T")


def wait_until(probe: Callable[[], T | None], what: str, timeout: float = 60) -> T:
    """Poll until `probe` gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.05)
    return result


def http_get(address: str, path: str) -> tuple[int, str]:
    """The status and body from HOST:PORT. The status is 0 when nothing answers."""
    connection = http.client.HTTPConnection(address, timeout=5)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    except (OSError, http.client.HTTPException):
        return 0, ""
    finally:
        connection.close()


class Process:
    """As a context manager it starts, waits until it is ready, and is killed at the end."""

    def __init__(
        self,
        command: Sequence[object],
        log_file: Path,
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        ready: Callable[[], bool] = lambda: True,
    ) -> None:
        self.command = [str(part) for part in command]
        self.log_file = log_file
        self.env = env
        self.cwd = cwd
        self.ready = ready
        self._child: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    @property
    def child(self) -> subprocess.Popen[bytes]:
        if self._child is None:
            raise RuntimeError(f"{self.log_file.stem} has not been started")
        return self._child

    @property
    def pid(self) -> int:
        return self.child.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def log(self) -> str:
        """What it has written since its latest start; the file keeps every start."""
        with self.log_file.open("rb") as file:
            file.seek(self._log_start)
            return file.read().decode(errors="replace")

    def start(self, *, wait: bool = True) -> Self:
        if self.running:
            raise RuntimeError(f"{self.log_file.stem} is already running")
        self.log_file.parent.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("ab") as log:
            self._log_start = log.tell()
            self._child = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.env, cwd=self.cwd
            )
        if wait:
            try:
                self.wait_ready()
            except BaseException:
                self.kill()
                raise
        return self

    def wait_ready(self, timeout: float = 120) -> None:
        try:
            wait_until(lambda: not self.running or self.ready(), f"{self.log_file.stem} to start", timeout)
            if not self.running:
                raise RuntimeError(f"{self.log_file.stem} exited with status {self.child.returncode}")
        except (RuntimeError, TimeoutError) as error:
            error.add_note(f"The end of {self.log_file}:\n{self.log[-4000:]}")
            raise

    def wait(self, timeout: float = 60) -> int:
        """Wait for it to exit, and return its status."""
        return self.child.wait(timeout)

    def terminate(self) -> None:
        """SIGTERM, without waiting."""
        self.child.terminate()

    def stop(self, timeout: float = 60) -> int:
        """SIGTERM, then wait for its status. If it does not exit in time it is killed, and this raises."""
        self.terminate()
        self.resume()
        try:
            return self.wait(timeout)
        finally:
            self.kill()

    def kill(self) -> None:
        """kill -9. Does nothing if it is not running."""
        if self.running:
            self.child.kill()
            self.child.wait()

    def restart(self, *, wait: bool = True) -> Self:
        """kill -9, then start again on the same data and port. For a clean restart, `stop` first."""
        self.kill()
        return self.start(wait=wait)

    def pause(self) -> None:
        self.child.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.child.send_signal(signal.SIGCONT)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()
