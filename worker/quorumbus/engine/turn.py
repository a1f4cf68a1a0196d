"""One input's effect on one case: its clock, its cause, and the changes and effects that it gives."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from heapq import heappush
from typing import TYPE_CHECKING, Any

from quorumbus.engine.case import Case
from quorumbus.engine.records import Item, Tally
from quorumbus.engine.states import RUNNING, TRANSITIONS, Outcome
from quorumbus.events import outgoing
from quorumbus.events.inputs import AnyInput
from quorumbus.events.outgoing import Event, Failure, QuorumCount, StateChange, TaskRequest
from quorumbus.times import format_instant
from quorumbus.values import clipped

if TYPE_CHECKING:
    from quorumbus.engine.nodes import Node
    from quorumbus.engine.plan import Plan


class Effects:
    """What turns ask of the world. Nothing here may happen before their cases are stored."""

    def __init__(self) -> None:
        self.changes: list[Event[Any]] = []
        """For the state topic."""
        self.tasks: list[tuple[str, Event[Any]]] = []
        """Requests and cancellations for remote workers, by capability."""
        self.human_tasks: list[Event[outgoing.HumanTaskNotice]] = []
        self.messages: list[AnyInput] = []
        """For the inbox: hops, and what parents and children tell each other."""
        self.starts: dict[str, TaskRequest] = {}
        """Local attempts to run, by token."""
        self.stops: list[str] = []
        self.refusals: list[tuple[AnyInput, str]] = []
        self.counts: list[str] = []
        """Names of things that are only counted, such as duplicates and verdicts."""
        self.crashes: list[Exception] = []
        """Faults of the engine itself, each of which ended its case."""


class Turn:
    __slots__ = (
        "agenda",
        "candidates",
        "case",
        "cause",
        "changed_keys",
        "closing",
        "effects",
        "header",
        "id_prefix",
        "items",
        "now",
        "plan",
        "stirred",
        "time",
        "traceparent",
        "wakers",
        "writers",
    )

    def __init__(self, plan: Plan, case: Case, now: int, effects: Effects, epoch: str = "") -> None:
        self.plan = plan
        self.case = case
        self.header = header = case.header
        self.items = case.items
        self.now = now
        self.time = format_instant(now)
        self.effects = effects
        self.id_prefix = f"{header.uid}{epoch}-"
        self.cause: str | None = None
        self.traceparent = header.traceparent
        self.closing = False
        """The case is ending, so nothing is counted or started any more."""
        self.candidates: list[int] = []
        """A heap of the nodes that may be able to start."""
        self.wakers: dict[int, str | None] = {}
        """For each candidate, the cause of its start."""
        self.changed_keys: list[str] = []
        self.writers: list[str | None] = []
        self.agenda: deque[tuple[Callable[..., None], tuple[Any, ...]]] | None = None
        self.stirred: dict[str, None] | None = None
        """The items whose steps moved, and so may now be deadlocked."""

    def node_of(self, item: Item) -> Node:
        return self.plan.nodes[item.name if item.index is None else item.owner or ""]

    def touch(self, item: Item) -> None:
        """Not for steps, whose keys may differ from their names."""
        self.case.dirty["i" + item.name] = item

    def consider(self, node: Node, cause: str | None = None) -> None:
        if node.index not in self.wakers:
            self.wakers[node.index] = cause or self.cause
            heappush(self.candidates, node.index)

    def context_changed(self, keys: list[str], writer: str | None = None) -> None:
        if keys:
            self.header.goals_stale = True
            if self.plan.readers:
                self.changed_keys += keys
                self.writers.append(writer)

    def next(self, action: Callable[..., None], *arguments: Any) -> None:
        """Runs before all else that is waiting in this turn. Unlike a call, it does not deepen the stack."""
        if self.agenda is None:
            self.agenda = deque()
        self.agenda.append((action, arguments))

    def later(self, action: Callable[..., None], *arguments: Any) -> None:
        """Runs in this turn, after all else that is waiting."""
        if self.agenda is None:
            self.agenda = deque()
        self.agenda.appendleft((action, arguments))

    def next_serial(self) -> int:
        self.header.serial += 1
        return self.header.serial

    def change_id(self, item: Item) -> str:
        return f"{self.id_prefix}{item.change or 1}"

    def start(self, item: Item, tally: Tally | None = None, key: str | None = None) -> None:
        self._change(item, key, tally, RUNNING, None, None, None)
        item.started, item.begun = self.now, item.change

    def show_at_start(self, item: Item, tally: Tally) -> None:
        """Adds to the item's start, which has just been published, a quorum that is known only now."""
        assert item.begun == self.header.sequence
        self.effects.changes[-1].data.quorum = count_of(tally)

    def end(self, item: Item, outcome: Outcome, tally: Tally | None = None, key: str | None = None) -> None:
        state, item.output, item.reason, message, item.culprit, _ = outcome
        item.ended = self.now
        item.error = message and clipped(message)
        self._change(item, key, tally, state, item.reason, item.output, item.error)

    def _change(
        self,
        item: Item,
        key: str | None,
        tally: Tally | None,
        to: str,
        reason: str | None,
        output: Any,
        error: str | None,
    ) -> None:
        before, name, header = item.state, item.name, self.header
        if to not in TRANSITIONS.get(before, ()):
            raise AssertionError(f"{name} cannot go from {before} to {to}")
        item.state = to
        self.case.dirty["i" + (key or name)] = item
        if name and name[-1] != "?":  # a scenario's own binding and unnamed quorum steps are no plan items
            data = StateChange(
                header.definition,
                header.key,
                before,
                to,
                name,
                item.run,
                reason,
                output,
                None if error is None else Failure(error),
                None if tally is None else count_of(tally),
            )
            self.publish(outgoing.ITEM_CHANGED, data)
        item.change = header.sequence

    def change_case(self, before: str | None, output: Any = None) -> None:
        header = self.header
        error = None if header.error is None else Failure(header.error)
        data = StateChange(
            header.definition, header.key, before, header.state, None, None, header.reason, output, error
        )
        self.publish(outgoing.CASE_CHANGED, data)

    def publish(self, event_type: str, data: Any) -> None:
        """Puts an event on the state topic."""
        header = self.header
        header.sequence = sequence = header.sequence + 1
        number = str(sequence)
        self.effects.changes.append(
            Event(
                "1.0",
                event_type,
                self.case.source,
                self.id_prefix + number,
                self.time,
                header.key,
                data,
                number.zfill(12),
                self.cause,
                self.traceparent,
            )
        )

    def notice(self, event_type: str, data: Any, expires: str | None = None) -> Event[Any]:
        """Makes an event for another topic, which takes no sequence number."""
        event_id = f"{self.id_prefix}n{self.next_serial()}"
        return Event(
            "1.0",
            event_type,
            self.case.source,
            event_id,
            self.time,
            self.header.key,
            data,
            causationid=self.cause,
            traceparent=self.traceparent,
            expirytime=expires,
        )

    def envelope(self, definition: str, key: str, message_id: str) -> dict[str, Any]:
        """The common fields of a message to a case."""
        return {
            "definition": definition,
            "key": key,
            "id": message_id,
            "source": self.case.source,
            "time": self.now,
            "traceparent": self.traceparent,
        }


def count_of(tally: Tally) -> QuorumCount:
    return QuorumCount(tally.needed, tally.size, tally.completed, tally.lost)
