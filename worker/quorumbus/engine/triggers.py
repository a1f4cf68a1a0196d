"""What activates a binding: events, its scope, changes of the context, and schedules."""

from __future__ import annotations

from quorumbus import limits, times
from quorumbus.definition.expressions import Expression, ExpressionError
from quorumbus.definition.schedules import next_tick
from quorumbus.engine import ending, fan_out, lifecycle, threshold
from quorumbus.engine.case import Case
from quorumbus.engine.nodes import BINDING, MILESTONE, EventTrigger, Node
from quorumbus.engine.quorum import MET
from quorumbus.engine.records import Item
from quorumbus.engine.states import (
    CANCELLED,
    COMPLETED,
    FAULTED,
    OPEN,
    PENDING,
    QUORUM_MET,
    QUORUM_UNREACHABLE,
    SCOPE_ENDED,
    Outcome,
    Refused,
    cancellation,
    fault,
)
from quorumbus.engine.turn import Turn
from quorumbus.events.incoming import data_of
from quorumbus.values import JsonObject

TICK, WAIT = "tick", "wait"


def arm_all(turn: Turn) -> None:
    """At the start of a case, and when it is retried."""
    for node in turn.plan.at_start:
        if node.cron or node.every:
            _arm_next_tick(turn, node)
        elif node.on_scope and node.compound is None:
            fire(turn, node)
        else:
            look_again(turn, node, [None])


def fire(turn: Turn, node: Node, event: JsonObject | None = None) -> None:
    item = turn.items[node.name]
    if item.state == PENDING and item.fired is None:
        _mark_fired(turn, node, item)
        firing = item.firing
    elif not node.repeatable or not scope_is_open(turn, node):
        return
    elif item.state not in OPEN:
        firing = _next_run(turn, node, item).firing
    elif event is not None or (item.state != PENDING and not item.queued):  # all but events coalesce
        item.queued += 1
        turn.touch(item)
        firing = item.firing + item.queued
    else:
        return
    if event is not None and node.repeatable:
        turn.case.events.put(f"{node.name}#{firing}", event)


def event_of(case: Case, node: Node, item: Item) -> JsonObject | None:
    """The event that fired the binding; `item` is the binding's own."""
    if node.trigger is None:
        return None
    return case.events.get(f"{node.name}#{item.firing}" if node.repeatable else node.trigger.event_key)


def receive(turn: Turn, matched: list[EventTrigger], event: JsonObject) -> None:
    for trigger in matched:
        if trigger.cancels:
            ending.end_case(turn, Outcome(CANCELLED))
            return
    if is_for_cancelled_members(turn, matched):
        turn.effects.counts.append("straggler_events")
        return
    for trigger in matched:
        for node in trigger.nodes:
            if node.repeatable and turn.items[node.name].queued >= limits.QUEUED_FIRINGS:
                raise Refused(f"{node.name} already has {limits.QUEUED_FIRINGS:,} events waiting")
    if not [trigger for trigger in matched if _deliver(turn, trigger, event)]:
        keys = ", ".join(sorted({repr(trigger.context_key) for trigger in matched}))
        raise Refused(f"work has already started on the earlier {keys}, and the event fires nothing else")


def is_for_cancelled_members(turn: Turn, matched: list[EventTrigger]) -> bool:
    for trigger in matched:
        if trigger.cancels:
            return False
        for node in trigger.nodes:
            if turn.items[node.name].reason != QUORUM_MET:
                return False
    return True


def _deliver(turn: Turn, trigger: EventTrigger, event: JsonObject) -> bool:
    """Whether the event had any effect."""
    case = turn.case
    replaces = trigger.frozen_note not in case.notes
    if replaces and case.context.write(trigger.context_key, data_of(event)):
        turn.context_changed([trigger.context_key])
    remembered = replaces or trigger.event_key not in case.events
    if remembered:
        case.events.put(trigger.event_key, event)
    fired = False
    for node in trigger.nodes:
        item = turn.items[node.name]
        if (item.state == PENDING and item.fired is None) or (node.repeatable and scope_is_open(turn, node)):
            fire(turn, node, event)
            fired = True
    return remembered or fired


def freeze(turn: Turn, trigger: EventTrigger) -> None:
    """Work is starting on the trigger's data, so no later event may replace it."""
    if trigger.frozen_note not in turn.case.notes:
        turn.case.notes.put(trigger.frozen_note, 1)


def context_changed(turn: Turn) -> None:
    keys, writers = {None, *turn.changed_keys}, turn.writers
    turn.changed_keys, turn.writers = [], []
    readers = {node.index for key in keys for node in turn.plan.readers.get(key, ())}
    for index in sorted(readers):
        look_again(turn, turn.plan.ordered[index], writers)


def look_again(turn: Turn, node: Node, writers: list[str | None]) -> None:
    item = turn.items[node.name]
    unfired = item.state == PENDING and item.fired is None
    if item.state in OPEN and node.kind != MILESTONE and (node.kind != BINDING or not unfired):
        turn.consider(node)
    if not (unfired or (node.repeatable and scope_is_open(turn, node))):
        return
    if (node.on_change or item.state == FAULTED) and all(writer == node.name for writer in writers):
        return
    try:
        if node.kind == MILESTONE:  # at once, since what starts next may write over what it saw
            if node.when and holds(turn, node.when):
                lifecycle.end(turn, node, item, Outcome(COMPLETED))
        elif node.at:
            _arm_at(turn, node, node.at)
        elif node.on_change and (node.change_filter is None or holds(turn, node.change_filter)):
            if not unfired and any(name and turn.plan.nodes[name].repeatable for name in writers):
                turn.header.unprompted_runs += 1
            fire(turn, node)
    except (ExpressionError, ValueError) as error:
        if item.state not in OPEN:
            item = _next_run(turn, node, item)
        if item.state in OPEN:
            lifecycle.end(turn, node, item, fault(error))


def holds(turn: Turn, condition: Expression) -> bool:
    return condition.holds(turn.case.context.subset(condition.reads))


def tick(turn: Turn, node: Node, due: int) -> None:
    if node.at:
        turn.case.notes.put(f"ticked|{node.name}", due)
    elif node.repeatable:
        _arm_next_tick(turn, node)
    fire(turn, node)


def disarm_schedule(turn: Turn, node: Node) -> None:
    turn.case.timers.drop(f"{TICK}:{node.name}")


def run_ended(turn: Turn, node: Node, item: Item) -> None:
    if not node.repeatable:
        if node.cron or node.every or node.at:
            disarm_schedule(turn, node)
        return
    if item.state == COMPLETED:  # else the retry command may need it
        turn.case.events.drop(f"{node.name}#{item.firing}")
    if item.queued and scope_is_open(turn, node):
        turn.later(_run_queued, turn, node, item)


def _run_queued(turn: Turn, node: Node, item: Item) -> None:
    if turn.items[node.name] is item and scope_is_open(turn, node):
        _next_run(turn, node, item, item.queued - 1)


def _next_run(turn: Turn, node: Node, last: Item, queued: int = 0) -> Item:
    turn.case.events.drop(f"{node.name}#{last.firing}")
    if node.fans_out:
        fan_out.end_runs(turn, node, cancellation(SCOPE_ENDED, node.name))  # one run at a time
    item = turn.items[node.name] = Item(node.name, run=last.run + 1, retries=last.retries, queued=queued)
    _mark_fired(turn, node, item)
    if node.rule and threshold.tally_of(turn.case, node).verdict not in (None, MET):
        lifecycle.end(turn, node, item, fault("its quorum is unreachable", QUORUM_UNREACHABLE))
    return item


def _mark_fired(turn: Turn, node: Node, item: Item) -> None:
    item.fired = turn.now
    turn.touch(item)
    turn.consider(node)
    if node.wait_timeout:
        turn.case.arm(f"{WAIT}:{node.name}", turn.now + node.wait_timeout)


def scope_is_open(turn: Turn, node: Node) -> bool:
    return node.compound is None or turn.items[node.compound.name].state in OPEN


def _arm_next_tick(turn: Turn, node: Node) -> None:
    """From now, so that the ticks missed during an outage fire once."""
    if not ((node.repeatable and scope_is_open(turn, node)) or turn.items[node.name].state == PENDING):
        return
    now = turn.now
    if node.every:
        due: int | None = now + node.every - (now - turn.header.started) % node.every
    else:
        assert node.cron
        after, due = turn.plan.last_ticks.get(node.name, (now + 1, None))
        if now < after or (due is not None and now >= due):
            due = next_tick(*node.cron, now)
            turn.plan.last_ticks[node.name] = (now, due)
    if due is not None:
        turn.case.arm(f"{TICK}:{node.name}", due)


def _arm_at(turn: Turn, node: Node, at: Expression) -> None:
    """Follows the context until it fires; each instant fires once."""
    moment = at(turn.case.context.subset(at.reads))
    if moment is None:
        return
    due, timer = times.parse_instant(moment), f"{TICK}:{node.name}"
    if due == turn.case.notes.get(f"ticked|{node.name}"):
        turn.case.timers.drop(timer)
    elif due != turn.case.timers.get(timer, (None,))[0]:
        turn.case.arm(timer, due)
