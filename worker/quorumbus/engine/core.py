"""The engine's two entrances: an input, and the passing of time."""

from __future__ import annotations

from collections.abc import Callable
from hashlib import blake2b
from typing import Any

from quorumbus.engine import (
    ballots,
    calls,
    children,
    ending,
    reopening,
    threshold,
    timers,
    triggers,
)
from quorumbus.engine.case import TAKEN, Case
from quorumbus.engine.catalog import Catalog, match
from quorumbus.engine.nodes import EventTrigger
from quorumbus.engine.plan import Plan
from quorumbus.engine.records import FORMAT, Header
from quorumbus.engine.settling import settle
from quorumbus.engine.states import (
    CANCELLED,
    CASE_ENDED,
    OPEN,
    RUNNING,
    Outcome,
    Refused,
    cancellation,
    fault,
)
from quorumbus.engine.steps import runs
from quorumbus.engine.turn import Effects, Turn
from quorumbus.events import inputs
from quorumbus.events.incoming import BadEvent
from quorumbus.events.inputs import AnyInput
from quorumbus.times import format_duration

NOT_DEPLOYED = "no definition named"
_NO_TIMERS = -(2**63)


class Engine:
    def __init__(self, catalog: Catalog, epoch: str = "") -> None:
        self.catalog = catalog
        self.epoch = epoch
        """Part of every event id; it changes when a partition is recovered after lost writes."""

    def apply(self, case: Case | None, message: AnyInput, now: int, effects: Effects) -> Case | None:
        """Gives the case, which the input may have started. One that came after a due timer is parked."""
        is_new = case is None
        try:
            case = case or self._create(message, now, effects)
        except Refused as refusal:
            _refuse(message, str(refusal), effects)
        if case is None:
            return None
        if message.counts_once:
            identity = _identity(message)
            # A dead letter that is sent again is judged afresh; the same record read twice is not.
            if (seen := case.seen.get(identity)) and (seen == TAKEN or message.time <= seen):
                effects.counts.append("duplicates")
                return case
            case.seen.put(identity, TAKEN)
        if (
            case.timers
            and (due := case.next_timer())
            and due[0] < message.time
            and type(message) is not inputs.Hop
        ):
            case.header.serial += 1
            case.parked.put(str(case.header.serial), message)
        else:
            self._guarded(case, now, effects, self._take, message, is_new)
            if case.parked:  # the timer that they waited for may be gone now
                self.advance(case, _NO_TIMERS, now, effects)
        return case

    def advance(self, case: Case, until: int, now: int, effects: Effects) -> None:
        """Fires the timers due by `until`, in turn with parked inputs. No earlier input may still come."""
        parked = sorted(case.parked.items(), key=lambda pair: (pair[1].time, int(pair[0])), reverse=True)
        while True:
            timer = case.next_timer()
            if parked and (timer is None or parked[-1][1].time <= timer[0]):
                name, message = parked.pop()
                case.parked.drop(name)
                self._guarded(case, now, effects, self._take, message, False)
            elif timer and timer[0] <= until:
                self._guarded(case, now, effects, _fire_timers, timer[0])
            else:
                return

    def abort(self, case: Case, error: Exception, now: int, effects: Effects) -> None:
        """Faults a case for an error that was met outside its turns."""
        _abort(Turn(self.catalog.versions[case.header.version], case, now, effects, self.epoch), error)

    def _guarded(
        self, case: Case, now: int, effects: Effects, action: Callable[..., None], *rest: Any
    ) -> None:
        """A fault of the engine ends that one case, and never wedges its partition."""
        turn = Turn(self.catalog.versions[case.header.version], case, now, effects, self.epoch)
        try:
            action(turn, *rest)
        except Exception as error:
            _abort(turn, error)

    def _create(self, message: AnyInput, now: int, effects: Effects) -> Case | None:
        plan = self.catalog.current.get(message.definition)
        parent = message.parent if isinstance(message, inputs.Start) else None
        if isinstance(message, inputs.EventArrived):
            if plan is None or (plan.version != message.version and not _matches(plan, message)):
                plan = self.catalog.versions.get(message.version) if message.may_start else None
            if plan is None:
                effects.counts.append("unmatched_events")
                return None
        elif isinstance(message, inputs.Hop | inputs.ChildEnded) or getattr(message, "by_parent", False):
            return None
        elif plan is None:
            raise Refused(f"{NOT_DEPLOYED} {message.definition!r} is deployed")
        elif not isinstance(message, inputs.Start):
            raise Refused(f"{message.definition} has no case {message.key!r}")
        elif parent and not (
            parent.namespace in (None, plan.definition.namespace)
            and parent.version in (None, plan.definition.version)
        ):
            raise Refused(
                f"the deployed {plan.name} has another namespace or version than the sub-case names"
            )
        if message.time < now - plan.retention:
            raise Refused(
                f"it is older than the retention of {format_duration(plan.retention)}, so starts no case"
            )
        if message.origin and inputs.STARTS_NO_CASE in message.origin.headers:
            raise Refused("it is a replay for a case that is no longer remembered, so starts no case")
        first = "\0".join((plan.name, message.key, message.source, message.id))
        seed = blake2b(first.encode(), digest_size=10).hexdigest()
        if (known := message.known) and (known.ended is None or now <= known.ended + plan.retention):
            seed = known.seed  # it has not expired, so it was lost and is being replayed
        # The same event may start a case again after its retention, and must not repeat that one's ids.
        uid = blake2b(f"{seed}{now}".encode(), digest_size=10).hexdigest()
        header = Header(
            FORMAT,
            plan.name,
            plan.version,
            message.key,
            uid,
            parent.seed if parent else seed,
            now,
            plan.participants,
        )
        if parent:
            header.parent, header.deadline = parent, parent.deadline
        return Case(header)

    def _take(self, turn: Turn, message: AnyInput, is_new: bool) -> None:
        header = turn.header
        if type(message) is inputs.Hop:
            _take_hop(turn)
            return
        if header.pending:
            _finish_cascades(turn)
        turn.cause = message.id
        if message.counts_once:
            header.unprompted_runs = 0
            turn.traceparent = header.traceparent = message.traceparent or header.traceparent
        try:
            if is_new:
                _open(turn, message)
            elif type(message) is inputs.Result:
                calls.receive(turn, message)
            else:
                _dispatch(turn, message)
        except Refused as refusal:
            _refuse(message, str(refusal), turn.effects)
            turn.case.seen.put(_identity(message), message.time)
        settle(turn)


def _identity(message: AnyInput) -> str:
    return f"{len(message.source)}:{message.source}{message.id}"


def _open(turn: Turn, message: AnyInput) -> None:
    turn.change_case(None)
    turn.case.context.merge(turn.plan.definition.semantic_data)
    reopening.start_clock(turn)
    if isinstance(message, inputs.Start):
        turn.case.context.merge(message.data)
    else:
        _dispatch(turn, message)
    if turn.header.state == RUNNING:
        turn.changed_keys, turn.writers = [], []  # arming looks at the whole context
        triggers.arm_all(turn)


def _dispatch(turn: Turn, message: AnyInput) -> None:
    state = turn.header.state
    if isinstance(message, inputs.EventArrived):
        matched = _matches(turn.plan, message)
        if not matched:
            turn.effects.counts.append("unmatched_events")
        elif state == RUNNING:
            triggers.receive(turn, matched, message.event)
        elif triggers.is_for_cancelled_members(turn, matched):
            turn.effects.counts.append("straggler_events")
        else:
            raise Refused(f"the case has ended as {state}")
    elif isinstance(message, inputs.Vote):
        ballots.receive(turn, message)
    elif isinstance(message, inputs.ChildEnded):
        children.receive(turn, message)
    elif isinstance(message, inputs.Retry):
        reopening.reopen(turn)
    elif isinstance(message, inputs.Start):
        raise Refused(f"the case exists already, and is {state}")
    elif isinstance(message, inputs.Cancel) and message.by_parent:
        if state == RUNNING and turn.header.parent:
            ending.end_case(turn, Outcome(CANCELLED))
    elif state != RUNNING:
        raise Refused(f"the case has ended as {state}")
    elif isinstance(message, inputs.Cancel):
        ending.end_case(turn, Outcome(CANCELLED))
    elif isinstance(message, inputs.Signal):
        runs.signal_from_outside(turn, message.name, message.data)
    elif isinstance(message, inputs.Update):
        turn.context_changed(turn.case.context.merge(message.data))


def _matches(plan: Plan, message: inputs.EventArrived) -> list[EventTrigger]:
    """A case is fed by the triggers of the version that it started with."""
    indexes = message.triggers
    if plan.version != message.version:
        try:
            indexes = match(plan, message.event, message.origin).get(message.key, [])
        except BadEvent as error:
            raise Refused(str(error)) from None
    return [plan.triggers[index] for index in indexes]


def _take_hop(turn: Turn) -> None:
    """Carries out the verdicts that were waiting. Those that they lead to wait for hops of their own.

    One at a time, a wide cascade would store all its other verdicts again with each hop.
    """
    waiting = len(turn.header.pending)
    while waiting > 0 and turn.header.pending:
        waiting -= threshold.evaluate(turn)
        settle(turn)


def _finish_cascades(turn: Turn) -> None:
    """No input or timer overtakes a cascade whose hops are still on the bus."""
    while turn.header.pending:
        _take_hop(turn)
    turn.traceparent = turn.header.traceparent


def _fire_timers(turn: Turn, due: int) -> None:
    """All of one instant fire before anything starts, so that nothing starts only to be timed out."""
    _finish_cascades(turn)
    while (timer := turn.case.next_timer()) and timer[0] == due:
        timers.fire(turn, timer[2], due)
    settle(turn)


def _refuse(message: AnyInput, reason: str, effects: Effects) -> None:
    if isinstance(message, inputs.Start) and message.parent and message.parent.waits:
        effects.messages.append(children.refusal_for_parent(message, message.parent, reason))
    else:
        effects.refusals.append((message, reason))


def _abort(turn: Turn, error: Exception) -> None:
    """Trusts as little as it can of a case that a turn left half changed."""
    case, header = turn.case, turn.header
    turn.effects.crashes.append(error)
    turn.closing = True
    for call in list(case.calls.values()):
        calls.stop(turn, call)
    for key in sorted({*turn.plan.nodes, *turn.items}):
        item = turn.items[key]
        if item.state in OPEN:
            if item.state == RUNNING and item.child:
                children.stop(turn, turn.node_of(item), item)
            item.call, item.frame, item.snapshot = 0, 0, None
            turn.end(item, cancellation(CASE_ENDED), key=key)
    for name in case.ballots:
        ballots.withdraw(turn, name)
    case.drop_frames()
    header.open_participants = header.running_bindings = header.local_calls = header.children = 0
    header.lanes = {}
    if header.state == RUNNING:
        ending.close(turn, fault(f"internal error: {error!r}"))
