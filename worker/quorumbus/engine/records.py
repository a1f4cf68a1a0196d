"""The parts of a case as they are stored. A field may only be added: at the end, with a default."""

from typing import Any

from msgspec import Struct

from quorumbus.engine.states import PENDING, RUNNING
from quorumbus.events.inputs import Parent
from quorumbus.events.outgoing import CastVote, HumanTaskNotice, Proposal

FORMAT = 1


# Every case stores these several times over.
_SHORT_NAMES = {
    "name": "n",
    "state": "s",
    "run": "r",
    "fired": "f",
    "change": "c",
    "begun": "b",
    "started": "t",
    "snapshot": "v",
    "call": "k",
    "ended": "e",
    "output": "o",
    "owner": "w",
    "capability": "y",
    "identity": "d",
    "in_flight": "i",
}


class Row(Struct, array_like=True, gc=False):
    """A JSON array, for what has few fields or uses most of them."""


class Record(Struct, omit_defaults=True, rename=_SHORT_NAMES, gc=False):
    """A JSON object without its defaults."""


class Verdict(Record):
    """What a decided quorum has left for the threshold evaluator to do."""

    cause: str
    """The id of the member's state change."""
    member: str
    cancel: list[str] = []
    scope: str | None = None
    """The compound whose end this is."""
    fault: str | None = None
    frame: int = 0
    """In place of `fault`, for a quorum step."""
    reason: str | None = None
    message: str | None = None
    traceparent: str | None = None
    held: list[str] = []
    """Items that could start, but that the cascade may be about to cancel."""


class Header(Row):
    format: int
    definition: str
    version: str
    key: str
    uid: str
    """Starts every event id."""
    seed: str
    """Starts every idempotency key."""
    started: int
    open_participants: int
    state: str = RUNNING
    sequence: int = 0
    serial: int = 0
    """Numbers calls, frames and timers."""
    context_version: int = 0
    running_bindings: int = 0
    local_calls: int = 0
    goals_stale: bool = True
    ended: int | None = None
    traceparent: str | None = None
    pending: list[Verdict] = []
    failure: str | None = None
    """The first participant to fail that no participant's quorum names."""
    reason: str | None = None
    error: str | None = None
    deadline: int | None = None
    lanes: dict[str, str] = {}
    """The binding that holds each sequential scope."""
    unprompted_runs: int = 0
    children: int = 0
    parent: Parent | None = None


class Item(Record):
    name: str
    state: str = PENDING
    run: int = 1
    fired: int | None = None
    """When its trigger fired."""
    change: int = 0
    """The sequence number of its last change."""
    begun: int = 0
    """The sequence number of its start."""
    started: int | None = None
    snapshot: int | None = None
    """The version of the context that it works on."""
    call: int = 0
    ended: int | None = None
    output: Any = None
    reason: str | None = None
    error: str | None = None
    doomed: bool = False
    """A met quorum cancels it as soon as no other one counts on it."""
    culprit: str | None = None
    deadline: int | None = None
    retries: int = 0
    """Runs that the retry command added; they repeat the same work."""
    queued: int = 0
    frame: int = 0
    child: str | None = None
    owner: str | None = None
    """The binding, for a fan-out's run; the item that runs the steps, for a step."""
    index: int | None = None
    element: Any = None
    op: int | None = None
    """Set on steps."""
    resumes: bool = False
    """The retry command made it, for work that had started before."""

    @property
    def firing(self) -> int:
        return self.run - self.retries


class Tally(Row):
    needed: int
    size: int
    completed: int = 0
    lost: int = 0
    verdict: str | None = None
    mandatory_open: int = 0
    mandatory_lost: int = 0
    agreeing: int | None = None
    """With agreeOn: how many gave the leading answer."""
    answer: str | None = None
    round: int = 0
    """Tells this tally's answers from those of an earlier one under the same name."""


class Call(Record):
    id: int
    owner: str
    capability: str
    name: str
    run: int
    identity: str
    """What its idempotency key is made from."""
    attempt: int = 1
    in_flight: bool = False
    deadline: int | None = None
    traceparent: str | None = None
    remote: bool = False
    frame: int = 0
    input: Any = None
    """Only for a step; a binding's input is its snapshot of the context."""
    earlier_attempts: int = 0
    phase: int = 0
    approved: Proposal | None = None
    ballot: str | None = None
    crashes: int = 0
    """Workers that died while it was in flight."""
    last_error: str | None = None


class Ballot(Record):
    notice: HumanTaskNotice
    opened: int
    call: int = 0
    """Set for an action gate."""
    has_quorum: bool = False
    keep: bool = True
    same_assignee: bool = False
    votes: list[CastVote] = []


class Frame(Record):
    """One layer of one step, while it runs."""

    id: int
    op: int
    owner: str
    parent: int = 0
    slot: int = 0
    step: str | None = None
    """The key of the innermost named step around it."""
    deadline: int | None = None
    path: str = ""
    """Its passes (~N) and elements ([N])."""
    scopes: list[tuple[int, int]] = []
    """For each repeating op around it, the pass whose named steps it sees."""
    count: int = 0
    live: bool = False
    """It waits for work, time or a signal, and so is no part of a deadlock."""
    waits: list[str] = []
    call: int = 0
    holds: str | None = None
    value: Any = None
    vars: dict[str, Any] = {}
    """What it binds for the frames inside it."""


class Entry(Row):
    version: int
    value: Any


class PastEntry(Row):
    """A replaced context entry that running work may still have to see."""

    field: str
    version: int
    replaced: int
    value: Any
