"""The one state machine of plan items, and the words for why they end."""

from typing import Any, NamedTuple

PENDING = "PENDING"
RUNNING = "RUNNING"
COMPLETED = "COMPLETED"
FAULTED = "FAULTED"
REJECTED = "REJECTED"
CANCELLED = "CANCELLED"
SKIPPED = "SKIPPED"

TRANSITIONS = {
    PENDING: frozenset({RUNNING, FAULTED, CANCELLED, SKIPPED, COMPLETED}),
    RUNNING: frozenset({COMPLETED, FAULTED, REJECTED, CANCELLED}),
}
OPEN = frozenset(TRANSITIONS)
FAILED = frozenset({FAULTED, REJECTED})

ERROR = "error"
DEADLINE = "deadline"
QUORUM_UNREACHABLE = "quorum-unreachable"
REJECTION = "rejected"
QUORUM_MET = "quorum-met"
SCOPE_ENDED = "scope-ended"
CASE_ENDED = "case-ended"


class Outcome(NamedTuple):
    """How an item, a step or a case ends."""

    state: str
    output: Any = None
    reason: str | None = None
    message: str | None = None
    culprit: str | None = None
    """The item whose end brought this about."""
    permanent: bool = False


def fault(message: object, reason: str = ERROR, culprit: str | None = None) -> Outcome:
    return Outcome(FAULTED, None, reason, str(message), culprit)


def rejection(message: str, output: Any = None) -> Outcome:
    return Outcome(REJECTED, output, REJECTION, message, permanent=True)


def cancellation(reason: str, culprit: str | None = None) -> Outcome:
    return Outcome(CANCELLED, None, reason, None, culprit)


class Refused(Exception):
    """The input can have no effect, so it goes to the dead letters with this reason."""
