"""Everything that can reach a case. These are the records of the inbox topic."""

from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from quorumbus import values
from quorumbus.events.outgoing import Proposal, TaskRequest

STARTS_NO_CASE = ("quorumbus_replay", b"starts-no-case")
"""The header of a replayed dead letter that a case had refused."""


class Origin(Struct, array_like=True, gc=False):
    """A record as it was read, kept in case it has to become a dead letter."""

    topic: str
    partition: int
    offset: int
    time: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class KnownCase(Struct, array_like=True, gc=False):
    """A case that existed when an input was routed to it."""

    seed: str
    ended: int | None


class Input(Struct, tag_field="kind", kw_only=True, omit_defaults=True, gc=False):
    counts_once: ClassVar[bool] = True
    """Whether the case must remember its (source, id) to know a repeat."""

    definition: str
    key: str
    id: str
    source: str = ""
    time: int
    """When it reached the bus, which decides a race with a deadline."""
    traceparent: str | None = None
    origin: Origin | None = None
    known: KnownCase | None = None


class EventArrived(Input, tag="event", kw_only=True):
    event: dict[str, Any]
    version: str
    triggers: list[int]
    """The triggers of `version` that it matched."""
    may_start: bool = True
    """False if it matched only versions that take no new cases."""


class Parent(Struct, omit_defaults=True):
    definition: str
    key: str
    item: str
    run: int
    ancestors: list[str]
    seed: str
    """Keeps the child's idempotency keys the same when the parent is retried."""
    waits: bool = True
    deadline: int | None = None
    namespace: str | None = None
    version: str | None = None


class Start(Input, tag="start", kw_only=True):
    data: dict[str, Any] = {}
    parent: Parent | None = None


class Cancel(Input, tag="cancel", kw_only=True):
    by_parent: bool = False


class Signal(Input, tag="signal", kw_only=True):
    name: str
    data: Any = None


class Update(Input, tag="update", kw_only=True):
    data: dict[str, Any]


class Retry(Input, tag="retry", kw_only=True):
    pass


class Vote(Input, tag="vote", kw_only=True):
    item: str
    voter: str
    outcome: str
    groups: list[str] = []
    data: Any = None


class Answer(Struct, omit_defaults=True, gc=False):
    """How an attempt went: at most one of `error`, `reject` and `propose`, else `output`."""

    output: Any = None
    error: str | None = None
    permanent: bool = False
    reject: str | None = None
    propose: Proposal | None = None


class Result(Input, tag="result", kw_only=True):
    counts_once: ClassVar[bool] = False  # its token is good only once

    token: str
    answer: Answer
    name: str | None = None
    """With `run`, set by a local handler, so that a late result can be named without a record of the call."""
    run: int = 1

    @classmethod
    def answering(cls, request: TaskRequest, answer: Answer, time: int) -> "Result":
        return cls(
            definition=request.definition,
            key=request.key,
            id=request.token,
            time=time,
            traceparent=request.traceparent,
            token=request.token,
            answer=answer,
            name=request.name,
            run=request.run,
        )


class ChildEnded(Input, tag="child-ended", kw_only=True):
    counts_once: ClassVar[bool] = False  # the item ends only once

    item: str
    run: int
    state: str
    context: dict[str, Any] = {}
    error: str | None = None


class Hop(Input, tag="hop", kw_only=True):
    """A member's state change that decided a quorum, on its way to the threshold evaluator."""

    counts_once: ClassVar[bool] = False  # the verdict is taken only once

    item: str
    state: str


AnyInput = EventArrived | Start | Cancel | Signal | Update | Retry | Vote | Result | ChildEnded | Hop
OPENING = (EventArrived, Start)
"""The inputs that can start a case."""

decode_input = msgspec.json.Decoder[AnyInput](AnyInput, float_hook=values.exact_number).decode
