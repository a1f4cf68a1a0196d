"""How one capability's calls have gone: numbers for `/metrics`, and a log that failures cannot flood."""

import logging
import time

from quorumbus.task import Permanent, Task

log = logging.getLogger(__name__)

BOUNDS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0)
_QUIET_SECONDS = 60


class HandlerStats:
    def __init__(self) -> None:
        self.buckets = [0] * (len(BOUNDS) + 1)
        """Calls by the first of BOUNDS that their seconds did not pass."""
        self.seconds = 0.0
        self.failures = 0
        self._quiet: dict[str, tuple[float, int]] = {}
        """For each kind of error: until when it is not logged, and how often it has gone unlogged."""

    def failed(self, task: Task, error: BaseException) -> None:
        self.failures += 1
        if isinstance(error, Permanent):
            return
        kind, now = type(error).__name__, time.monotonic()
        until, unlogged = self._quiet.get(kind, (now, 0))
        if now < until:
            self._quiet[kind] = until, unlogged + 1
            return
        self._quiet[kind] = now + _QUIET_SECONDS, 0
        others = f", as did {unlogged:,} more calls since the last such line" if unlogged else ""
        about = {"definition": task.definition, "key": task.key, "item": task.name}
        log.warning("%r raised %s%s", task, kind, others, exc_info=error, extra=about)
