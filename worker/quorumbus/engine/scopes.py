"""Compounds and sub-case groups: items that hold bindings."""

from __future__ import annotations

from quorumbus.engine import fan_out, lifecycle, quorum, threshold, triggers
from quorumbus.engine.nodes import COMPOUND, Node
from quorumbus.engine.records import Item
from quorumbus.engine.states import CANCELLED, COMPLETED, OPEN, PENDING, SCOPE_ENDED, cancellation
from quorumbus.engine.turn import Turn


def start(turn: Turn, node: Node) -> None:
    turn.start(turn.items[node.name], threshold.tally_of(turn.case, node))
    if node.kind != COMPOUND:
        return
    turn.consider(node)  # its exit condition may hold already
    for member in node.members:
        if member.on_scope:
            triggers.fire(turn, member)
        turn.consider(member)


def exit_early(turn: Turn, node: Node) -> None:
    tally = threshold.tally_of(turn.case, node)
    if tally.verdict is None:
        tally.verdict = quorum.MET
        turn.case.tallies.put(node.name, tally)
        threshold.meet(turn, node, turn.items[node.name])


def ended(turn: Turn, node: Node, item: Item) -> None:
    assert node.rule
    if node.kind != COMPOUND and item.state != CANCELLED:
        return
    left_to_evaluator = item.state == COMPLETED and node.rule.cancels
    for member in node.members:
        state = turn.items[member.name].state
        if item.state == CANCELLED or not member.participant or (state == PENDING and not left_to_evaluator):
            _cancel(turn, node, member)


def cancel_pending(turn: Turn, node: Node) -> None:
    for member in node.members:
        if turn.items[member.name].state == PENDING:
            _cancel(turn, node, member)


def _cancel(turn: Turn, node: Node, member: Node) -> None:
    item = turn.items[member.name]
    triggers.disarm_schedule(turn, member)
    if item.state in OPEN:
        lifecycle.end(turn, member, item, cancellation(SCOPE_ENDED, node.name))
    elif member.fans_out:
        fan_out.end_runs(turn, member, cancellation(SCOPE_ENDED, node.name))
    if member.repeatable and member.rule:
        threshold.close(turn, member, turn.items[node.name])
