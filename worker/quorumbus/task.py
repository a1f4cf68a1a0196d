"""What a handler is given, and the ways in which it can answer."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from quorumbus import values
from quorumbus.events.inputs import Answer
from quorumbus.events.outgoing import Proposal, TaskRequest

if TYPE_CHECKING:
    from cloudevents.core.v1.event import CloudEvent


class Permanent(Exception):
    """Fails the item at once, with no further attempt."""


class Reject(Exception):
    """The work was done and its answer is no: the item ends REJECTED."""


class Task:
    """One attempt at one call. Its values are the handler's own copies."""

    def __init__(self, request: TaskRequest) -> None:
        self._request = request
        self.cancelled = False
        """True once the result is no longer wanted. A thread cannot be interrupted, so it can look here."""

    @property
    def definition(self) -> str:
        return self._request.definition

    @property
    def key(self) -> str:
        return self._request.key

    @property
    def capability(self) -> str:
        return self._request.capability

    @property
    def name(self) -> str:
        """The plan item's name."""
        return self._request.name

    @property
    def run(self) -> int:
        return self._request.run

    @property
    def attempt(self) -> int:
        """From 1."""
        return self._request.attempt

    @property
    def idempotency_key(self) -> str:
        """The same across attempts, crashes and the retry command. Pass it to whatever acts on the world."""
        return self._request.idempotency_key

    @property
    def deadline(self) -> datetime | None:
        return datetime.fromisoformat(self._request.deadline) if self._request.deadline else None

    @property
    def traceparent(self) -> str | None:
        return self._request.traceparent

    @cached_property
    def input(self) -> Any:
        return values.copy(self._request.input)

    @cached_property
    def results(self) -> dict[str, Any]:
        """The outputs of the completed members of the binding's `requires`."""
        return dict(values.copy(self._request.results or {}))

    @cached_property
    def item(self) -> Any:
        """The element, in a fan-out."""
        return values.copy(self._request.item)

    @cached_property
    def approved(self) -> Proposal | None:
        """The proposal exactly as its gate approved it."""
        return self._request.approved and Proposal(**values.copy(self._request.approved))

    @cached_property
    def event(self) -> CloudEvent | None:
        """The event that fired the binding."""
        from quorumbus.events.sdk import to_sdk

        return None if self._request.event is None else to_sdk(values.copy(self._request.event))

    def __repr__(self) -> str:
        return f"<Task {self.name} of {self.definition} {self.key!r}, attempt {self.attempt}>"


Handler = Callable[[Task], Any]


def answer_for(returned: object) -> Answer:
    """Copies what a handler returned into plain JSON. What cannot be stored fails the item for good."""
    try:
        output = values.from_python(returned, "the handler's output")
    except values.BadValue as error:
        return Answer(error=str(error), permanent=True)
    if isinstance(returned, Proposal):
        if not (isinstance(returned.parameters, dict) and isinstance(returned.type, str)):
            return Answer(error="a Proposal takes a type as text and parameters as a dict", permanent=True)
        return Answer(
            propose=Proposal(output["type"], str(returned.description), output.get("parameters", {}))
        )
    return Answer(output)


def answer_for_error(error: BaseException) -> Answer:
    while isinstance(error, BaseExceptionGroup):  # as a TaskGroup raises; the most final cause stands
        final = error.subgroup(Reject) or error.subgroup(Permanent) or error
        error = final.exceptions[0]
    text = values.clipped(str(error))
    if isinstance(error, Reject):
        return Answer(reject=text or "rejected")
    if isinstance(error, Permanent):
        return Answer(error=text or "failed", permanent=True)
    return Answer(error=f"{type(error).__name__}: {text}" if text else type(error).__name__)
