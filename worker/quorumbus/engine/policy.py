"""How a capability is called: retries, timeout and place, gathered from wherever they were written."""

from dataclasses import dataclass
from zlib import crc32

from quorumbus.definition.fields import Retry
from quorumbus.definition.model import Capability, ExecutionPolicy, Spec
from quorumbus.times import parse_duration

_LONGEST_DOUBLING = 32


@dataclass(frozen=True, slots=True)
class Backoff:
    attempts: int = 1
    delay: int = 1000
    kind: str = "fixed"
    max_delay: int | None = None

    @classmethod
    def of(cls, retry: Retry) -> "Backoff":
        return cls(retry.max, parse_duration(retry.delay), retry.backoff, duration(retry.max_delay))

    def delay_after(self, attempt: int, identity: str) -> int:
        """Jitter comes from `identity`, so that calls differ and yet a simulation repeats."""
        delay: int = self.delay if self.kind == "fixed" else self.delay << min(attempt - 1, _LONGEST_DOUBLING)
        if self.max_delay is not None:
            delay = min(delay, self.max_delay)
        if self.kind == "exponential-with-jitter":
            delay -= crc32(f"{identity}/{attempt}".encode()) % (delay // 2 + 1)
        return delay


@dataclass(frozen=True, slots=True)
class Policy:
    capability: Capability
    backoff: Backoff
    timeout: int | None


class Policies:
    def __init__(self, spec: Spec) -> None:
        self._listed = {capability.name: capability for capability in spec.capabilities}
        self._of_workers = {
            name: worker.execution_policy
            for worker in reversed(spec.workers)
            for name in worker.capabilities
            if worker.execution_policy
        }
        self.used: dict[str, Policy] = {}

    def use(self, name: str) -> Policy:
        if name not in self.used:
            capability = self._listed.get(name) or Capability(name=name)
            of_worker = self._of_workers.get(name) or ExecutionPolicy()
            backoff = Backoff()
            if capability.retry:
                backoff = Backoff.of(capability.retry)
            elif retries := of_worker.retries:
                kind = retries.backoff_strategy.lower().replace("_", "-")
                backoff = Backoff(retries.max_attempts, retries.delay_ms, kind, retries.max_delay_ms)
            self.used[name] = Policy(
                capability, backoff, duration(capability.timeout) or of_worker.timeout_ms
            )
        return self.used[name]


def duration(text: str | None) -> int | None:
    return None if text is None else parse_duration(text)


def earliest(first: int | None, second: int | None) -> int | None:
    """Of two deadlines, either of which may be absent."""
    return second if first is None or (second is not None and second < first) else first
