"""The retry command: what faulted, or was cancelled with the case, gets a new run."""

from __future__ import annotations

from quorumbus.engine import ending, threshold, triggers
from quorumbus.engine.context import ERRORS
from quorumbus.engine.nodes import Node
from quorumbus.engine.quorum import CLOSED, MET
from quorumbus.engine.records import Item
from quorumbus.engine.states import (
    CASE_ENDED,
    COMPLETED,
    FAILED,
    FAULTED,
    OPEN,
    PENDING,
    RUNNING,
    SCOPE_ENDED,
    Refused,
)
from quorumbus.engine.turn import Turn


def reopen(turn: Turn) -> None:
    header, plan = turn.header, turn.plan
    if header.state != FAULTED:
        raise Refused(f"only a FAULTED case can be retried, and this one is {header.state}")
    again = {node.name: node for node in plan.ordered if _runs_again(turn, node)}
    if not again:
        raise Refused("nothing in the case faulted or was cancelled with it")
    header.state, header.ended, header.reason, header.error = RUNNING, None, None, None
    header.failure, header.goals_stale, header.unprompted_runs = None, True, 0
    turn.closing = False  # a cascade may have ended the case in this very turn
    header.parent = None  # it has had its answer
    header.deadline = None
    turn.change_case(FAULTED)
    start_clock(turn)
    for node in again.values():
        _renew(turn, node)
    header.open_participants = sum(node.participant for node in again.values())
    turn.context_changed([ERRORS])
    _recount(turn, again)
    triggers.arm_all(turn)


def start_clock(turn: Turn) -> None:
    if turn.plan.timeout:
        due = turn.now + turn.plan.timeout
        turn.header.deadline = min(due, turn.header.deadline or due)
        turn.case.arm(f"{ending.CASE_TIMEOUT}:", due)


def _runs_again(turn: Turn, node: Node) -> bool:
    item = turn.items[node.name]
    if node.compound and not _runs_again(turn, node.compound):
        outlived_it = turn.items[node.compound.name].state == COMPLETED and node.participant and _began(item)
        return outlived_it and (item.state == FAULTED or item.reason == CASE_ENDED)
    if item.reason == SCOPE_ENDED:
        return node.compound is not None and item.culprit == node.compound.name
    return item.state == FAULTED or item.reason == CASE_ENDED


def _began(item: Item) -> bool:
    return item.started is not None or item.resumes


def _renew(turn: Turn, node: Node) -> None:
    last = turn.items[node.name]
    item = turn.items[node.name] = Item(
        node.name, run=last.run + 1, retries=last.retries + 1, queued=last.queued, resumes=_began(last)
    )
    turn.touch(item)
    turn.case.context.clear_error(node.name)
    # Its event may have come only after a cascade had faulted it.
    if last.fired is not None or triggers.event_of(turn.case, node, item) is not None:
        triggers.fire(turn, node)


def _recount(turn: Turn, again: dict[str, Node]) -> None:
    """Counts what is kept into fresh tallies, in the order in which it ended."""
    owners = {
        node
        for node in turn.plan.ordered
        if node.rule and (node.name in again or (node.repeatable and triggers.scope_is_open(turn, node)))
    }
    for node in turn.plan.ordered:
        if node in owners:
            turn.case.tallies.drop(node.name)
        elif node.rule and (tally := threshold.tally_of(turn.case, node)).verdict is None:
            tally.verdict = CLOSED
            turn.case.tallies.put(node.name, tally)
    kept = [node for node in turn.plan.ordered if turn.items[node.name].state not in OPEN]
    for node in sorted(kept, key=lambda node: turn.items[node.name].change):
        item = turn.items[node.name]
        threshold.count_member(turn, [owner for owner in node.counted_by if owner in owners], item)
        if item.state in FAILED and node.participant and not node.covered and turn.header.failure is None:
            turn.header.failure = node.name
    for node in kept:
        if node.rule and node.rule.cancels and threshold.tally_of(turn.case, node).verdict == MET:
            pending = (name for name in node.rule.members if turn.items[name].state == PENDING)
            threshold.doom(turn, turn.items[node.name], pending)
