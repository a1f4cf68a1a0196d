"""The moves that the world can make against one case, and the engine's answer to each.

Every move has an instant of its own, so a script with those times replays them in the same order.
"""

from __future__ import annotations

import pickle
from collections import deque
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from quorumbus.analysis.checker.unknowns import Unknowns
from quorumbus.engine import ballots, triggers
from quorumbus.engine.case import Case
from quorumbus.engine.catalog import Catalog
from quorumbus.engine.core import Engine
from quorumbus.engine.plan import Plan
from quorumbus.engine.records import Ballot
from quorumbus.engine.states import COMPLETED, DEADLINE, FAULTED, PENDING, RUNNING, Refused
from quorumbus.engine.turn import Effects
from quorumbus.events import inputs
from quorumbus.events.inputs import Answer, AnyInput
from quorumbus.events.outgoing import Proposal, StateChange, TaskRequest
from quorumbus.offline.assumptions import assuming, flags
from quorumbus.values import JsonObject

START, EVENT, HOLDS, SIGNAL, VOTE = "start", "event", "holds", "signal", "vote"
ANSWER, TIMER, LINGER = "answer", "timer", "linger"
FAILURE = "a scripted failure"
SUCCESS, ERROR, REJECTION = Answer({}), Answer(error=FAILURE, permanent=True), Answer(reject=FAILURE)
LAST_MOMENT = 200
"""Milliseconds before a timer, with room for as many moves."""


class Flight(NamedTuple):
    """A call or a child case that has not answered."""

    token: str
    key: str
    item: str
    capability: str
    started: int
    child_run: int = 0


class Move(NamedTuple):
    kind: str
    subject: str = ""
    """The event, condition, signal or item."""
    detail: Any = None
    flight: Flight | None = None
    fails: bool = False


class Trail(NamedTuple):
    before: Trail | None
    move: Move
    time: int
    launched: list[Flight]


@dataclass(slots=True)
class Position:
    stage: Stage
    start: int
    now: int
    case: Any = None
    """A Case, from the first move on."""
    flights: dict[str, Flight] = field(default_factory=dict)
    spent: frozenset[tuple[str, str]] = frozenset()
    """The moves that can be made only once."""
    failures: tuple[str, ...] = ()
    has_expired: bool = False
    trail: Trail | None = None
    depth: int = 0

    def forks(self) -> Iterator[Position]:
        """Any number of copies, each to be played on by itself."""
        frozen = pickle.dumps(self.case, pickle.HIGHEST_PROTOCOL)
        while True:
            fork = copy(self)
            fork.case, fork.flights = pickle.loads(frozen), self.flights.copy()
            yield fork


class EngineFault(Exception):
    pass


class Stage:
    """One definition, with the conditions that hold from the start, and the key of its case."""

    def __init__(self, original: Plan, unknowns: Unknowns, holding: frozenset[str], key: str) -> None:
        self.unknowns, self.holding, self.key = unknowns, holding, key
        self.assumptions = unknowns.assumptions(holding)
        self.plan = plan = assuming([original], self.assumptions)[0]
        self._catalog = Catalog([plan])
        self._engine = Engine(self._catalog)
        self._children = {
            node.name: node.binding.sub_case.name
            for node in original.ordered
            if node.binding and node.binding.sub_case
        }
        self._ticks = {f"{triggers.TICK}:{n.name}": n.name for n in plan.ordered if n.repeatable and not n.at}
        self._events = list({move.subject: move for move in self._event_moves(original)}.values())
        self._flips = [Move(HOLDS, text) for text in unknowns.conditions if text in unknowns.of_context]
        self._flips = [move for move in self._flips if move.subject not in holding]
        self._answers = [SUCCESS, ERROR, *[REJECTION] * unknowns.reads_errors]
        gates = (gate for gate in plan.spec.action_gates if gate.auto_approve is not True)
        self._proposals = [Answer(propose=Proposal(gate.action_type)) for gate in gates]

    def first_moves(self) -> list[Move]:
        """A definition with events is taken to be started by the command only if work then begins at once."""
        begins_alone = any(
            node.participant and not (node.rule or node.when or node.change_filter)
            for node in self.plan.at_start
            if (node.on_scope or node.on_change) and not (node.compound and node.compound.when)
        )
        return self._events + [Move(START)] * (begins_alone or not self._events)

    def moves(self, position: Position) -> Iterator[Move]:
        """In the order of a run in which all goes well."""
        case = position.case
        if case.header.state != RUNNING:
            return
        due = self.horizon(case)
        if due is None or due - position.now > 1:
            yield from (move for move in self._events if move[:2] not in position.spent)
            proposals = [] if (ANSWER, "") in position.spent else self._proposals
            for flight in position.flights.values():
                answers = self._answers[:2] if flight.child_run else self._answers + proposals
                for answer in answers:
                    yield Move(ANSWER, flight.item, answer, flight, answer in (ERROR, REJECTION))
            for name, ballot in case.ballots.items():
                yield from _votes(name, ballot) if ballot.notice.verdict is None else ()
            waited = (
                key for frame in case.frames.values() for key in frame.waits if key.startswith("signal|")
            )
            yield from (Move(SIGNAL, name) for name in dict.fromkeys(k.rpartition("|")[2] for k in waited))
            yield from (move for move in self._flips if move[:2] not in position.spent)
        if due is not None:
            yield Move(TIMER)
            if due - position.now > LAST_MOMENT:
                yield Move(LINGER)

    def play(self, position: Position, move: Move) -> list[StateChange]:
        """Changes `position`. Raises EngineFault."""
        effects, case = Effects(), position.case
        due = self.horizon(case) if case else None
        if move.kind in (TIMER, LINGER):
            assert due is not None
            position.now = due if move.kind == TIMER else due - LAST_MOMENT
        elif case:
            position.now += 1000 if due is None or due - position.now > 100_000 else 1
        if case and self._ticks:
            self._engine.advance(case, position.now - 1, position.now - 1, effects)  # idle ticks, as one
        launched = self._settle(position, self._messages(position, move), effects)
        if move.kind in (EVENT, HOLDS):
            position.spent |= {move[:2]}
        elif move.kind == ANSWER and move.detail.propose:
            position.spent |= {(ANSWER, "")}
        if move.fails and not (move.kind == VOTE and move.subject in position.failures):
            position.failures += (move.subject,)
        position.trail = Trail(position.trail, move, position.now, launched)
        position.depth += 1
        changes = [event.data for event in effects.changes]
        position.has_expired |= any(change.reason == DEADLINE for change in changes)
        return changes

    def skip_to(self, position: Position, time: int) -> None:
        """Fires each timer once, as after an outage. No script can follow this."""
        position.now = time
        self._settle(position, [], Effects())

    def horizon(self, case: Case) -> int | None:
        """The next timer, but for the ticks of a binding that already has a firing waiting."""
        if not self._ticks:
            return timer[0] if (timer := case.next_timer()) else None
        dues = (due for name, (due, _) in case.timers.items() if not self._is_idle(case, name))
        return min(dues, default=None)

    def single_timers(self, case: Case) -> list[str]:
        """Those that do not recur."""
        return [name for name in case.timers if name not in self._ticks]

    def _is_idle(self, case: Case, timer: str) -> bool:
        item = case.items.get(self._ticks[timer]) if timer in self._ticks else None
        return item is not None and bool(item.queued or (item.state == PENDING and item.fired is not None))

    def _settle(self, position: Position, messages: list[AnyInput], effects: Effects) -> list[Flight]:
        inbox, now = deque(messages), position.now
        launched: list[Flight] = []
        while True:
            if inbox:
                position.case = self._engine.apply(position.case, inbox.popleft(), now, effects)
            elif (timer := position.case.next_timer()) and timer[0] <= now:
                self._engine.advance(position.case, timer[0], now, effects)
            else:
                position.case.dirty.clear()
                return launched
            if effects.crashes:
                raise EngineFault(repr(effects.crashes[0]))
            inbox += (message for message in effects.messages if isinstance(message, inputs.Hop))
            launched += self._launch(position, effects)

    def _launch(self, position: Position, effects: Effects) -> list[Flight]:
        launched, stopped = [], effects.stops
        for data in (*effects.starts.values(), *(event.data for _, event in effects.tasks)):
            if isinstance(data, TaskRequest):
                launched.append(Flight(data.token, self.key, data.name, data.capability, position.now))
            else:
                stopped.append(data.token)
        for message in effects.messages:
            if isinstance(message, inputs.Start) and (parent := message.parent) and parent.waits:
                child = self._children[parent.item.partition("[")[0]]
                launched.append(
                    Flight(message.key, message.key, parent.item, child, position.now, parent.run)
                )
            elif isinstance(message, inputs.Cancel):
                stopped.append(message.key)
        position.flights.update((flight.token, flight) for flight in launched)
        for token in stopped:
            position.flights.pop(token, None)
        effects.starts, effects.tasks, effects.messages, effects.stops = {}, [], [], []
        return launched

    def _messages(self, position: Position, move: Move) -> list[AnyInput]:
        to: JsonObject = {"definition": self.plan.name, "key": self.key, "time": position.now}
        to["id"] = str(position.depth)
        if flight := move.flight:
            del position.flights[flight.token]
            if not flight.child_run:
                return [inputs.Result(token=flight.token, answer=move.detail, **to)]
            state, error = (FAULTED, FAILURE) if move.fails else (COMPLETED, None)
            return [inputs.ChildEnded(item=flight.item, run=flight.child_run, state=state, error=error, **to)]
        if move.kind == EVENT:
            event, holds = move.detail
            return self._route(event, holds, position.now, to["id"])
        if move.kind == VOTE:
            return [inputs.Vote(item=move.subject, **move.detail, **to)]
        if move.kind == SIGNAL:
            return [inputs.Signal(name=move.subject, **to)]
        if move.kind == HOLDS:
            return [inputs.Update(data=flags([move.subject]), **to)]
        return [inputs.Start(**to)] if move.kind == START else []

    def _route(self, event: JsonObject, holds: list[str], time: int, event_id: str) -> list[AnyInput]:
        whole = {"specversion": "1.0", "id": event_id, "source": "/simulation"} | event | flags(holds)
        return [message for message in self._catalog.route(whole, time)[0] if message.key == self.key]

    def _event_moves(self, original: Plan) -> Iterator[Move]:
        """For each trigger, an event that passes only its filter, and one that passes all of its type."""
        for event_type, of_type in original.triggers_by_type.items():
            specs = [trigger.spec for trigger in of_type if trigger.nodes]
            filters = [
                [s.filter.strip()] if s.filter and s.filter.strip() in self.unknowns.of_events else []
                for s in specs
            ]
            choices = list(zip(specs, filters, strict=True))
            for spec, holds in choices + [(spec, sorted(set(chain(*filters)))) for spec in specs[:1]]:
                event = {"type": event_type, "subject": spec.subject or self.key}
                event |= {"source": spec.source} if spec.source else {}
                if self._route(event, holds, 0, "0"):
                    yield Move(EVENT, repr((event, holds)), (event, holds))


def _votes(name: str, ballot: Ballot) -> Iterator[Move]:
    """Voters are all alike, so only the next one who may vote does."""
    notice = ballot.notice
    groups = (notice.candidate_groups or [])[:1]
    is_open_to_others = groups or notice.candidate_users is None
    barred = len(ballot.votes) + len(notice.exclude_users or ())
    others = [f"u{number}" for number in range(1, barred + 2)] if is_open_to_others else []
    for voter in (*(notice.candidate_users or ()), *others):
        try:
            ballots.check_vote(ballot, voter, groups, ballots.REJECT)
        except Refused:
            continue
        in_favour = [outcome for outcome in notice.outcomes if outcome.lower() != ballots.REJECT]
        for outcome in (*in_favour[:1], ballots.REJECT):
            vote = {"voter": voter, "outcome": outcome} | ({"groups": groups} if groups else {})
            yield Move(VOTE, name, vote, fails=outcome == ballots.REJECT)
        return
