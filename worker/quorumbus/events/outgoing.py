"""The events that a worker publishes, all in structured mode."""

from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

ITEM_CHANGED = "quorumbus.plan-item.state-changed"
CASE_CHANGED = "quorumbus.case.state-changed"
LATE_RESULT = "quorumbus.plan-item.late-result"
TASK_REQUESTED = "quorumbus.task.requested"
TASK_CANCELLED = "quorumbus.task.cancelled"
HUMAN_TASK_OPENED = "quorumbus.human-task.opened"
HUMAN_TASK_VOTED = "quorumbus.human-task.voted"
HUMAN_TASK_CLOSED = "quorumbus.human-task.closed"

Data = TypeVar("Data")


class Failure(Struct, gc=False):
    message: str


class QuorumCount(Struct, gc=False):
    required: int
    of: int
    completed: int
    lost: int


class StateChange(Struct, omit_defaults=True, gc=False):
    """A change of an item, or of the case itself where `item` is absent."""

    definition: str
    key: str
    from_: str | None = field(name="from")
    to: str
    item: str | None = None
    run: int | None = None
    reason: str | None = None
    output: Any = None
    error: Failure | None = None
    quorum: QuorumCount | None = None


class LateResult(Struct, omit_defaults=True, gc=False):
    """The answer of work that had been cancelled or had timed out. It changed nothing."""

    definition: str
    key: str
    item: str
    run: int
    output: Any = None
    error: Failure | None = None


class Proposal(Struct, omit_defaults=True):
    """What a handler returns to ask for approval instead of acting."""

    type: str
    description: str = ""
    parameters: dict[str, Any] = {}


class TaskRequest(Struct, omit_defaults=True, rename="camel", gc=False):
    """One attempt at one call of a capability."""

    definition: str
    key: str
    capability: str
    name: str
    run: int
    token: str
    """Names this attempt in its result and in its cancellation."""
    attempt: int
    idempotency_key: str
    input: Any
    event: dict[str, Any] | None = None
    results: dict[str, Any] | None = None
    item: Any = None
    """The element, in a fan-out."""
    deadline: str | None = None
    approved: Proposal | None = None
    traceparent: str | None = None

    def without_payload(self) -> "TaskRequest":
        """Enough to name the attempt while it waits, and small whatever its input."""
        return replace(self, input=None, event=None, results=None, item=None)


class TaskCancellation(Struct):
    definition: str
    key: str
    token: str


class CastVote(Struct, omit_defaults=True):
    voter: str
    outcome: str
    time: str
    data: Any = None


class HumanTaskNotice(Struct, omit_defaults=True, rename="camel"):
    """A human task or action gate. Votes name it by `definition`, `key` and `item`."""

    definition: str
    key: str
    item: str
    run: int
    title: str
    quorum: QuorumCount
    outcomes: list[str]
    candidate_users: list[str] | None = None
    candidate_groups: list[str] | None = None
    exclude_users: list[str] | None = None
    input: Any = None
    proposal: Proposal | None = None
    scope: str | None = None
    types: list[str] = []
    expires: str | None = None
    vote: CastVote | None = None
    verdict: Literal["approved", "rejected", "expired", "withdrawn"] | None = None


class Event(Struct, Generic[Data], omit_defaults=True, gc=False):
    specversion: Literal["1.0"]
    type: str
    source: str
    id: str
    time: str
    correlationid: str
    """The case key."""
    data: Data
    sequence: str | None = None
    """On the state topic: zero-padded, without gaps per source."""
    causationid: str | None = None
    traceparent: str | None = None
    expirytime: str | None = None
