"""Ends a binding, fan-out run, compound, group or milestone, and lets the rest of the case know."""

from __future__ import annotations

from quorumbus import values
from quorumbus.definition.expressions import Expression, ExpressionError
from quorumbus.engine import fan_out, scopes, targets, threshold, triggers
from quorumbus.engine.context import ERRORS, MergeConflict
from quorumbus.engine.nodes import BINDING, Node
from quorumbus.engine.records import Item, Tally
from quorumbus.engine.states import COMPLETED, FAILED, RUNNING, Outcome, fault, rejection
from quorumbus.engine.turn import Turn
from quorumbus.values import Json


def finish(turn: Turn, item: Item, outcome: Outcome) -> None:
    """Ends a running item as its target did. A success must still pass `succeedWhen` and the merge."""
    node = turn.node_of(item)
    if outcome.state == COMPLETED:
        is_whole_fan_out = node.fans_out and item.index is None
        try:
            if node.succeed_when and not is_whole_fan_out and not node.succeed_when.holds(outcome.output):
                outcome = rejection(f"the output fails `{node.succeed_when.source}`", outcome.output)
            elif item.index is None:
                _merge(turn, node, outcome.output)
        except (ExpressionError, MergeConflict, values.BadValue) as error:
            outcome = fault(error)
    end(turn, node, item, outcome)


def end(turn: Turn, node: Node, item: Item, outcome: Outcome) -> None:
    header = turn.header
    was_running = item.state == RUNNING
    if node.kind == BINDING:
        outcome = targets.stop(turn, node, item, outcome)
        header.running_bindings -= was_running
    turn.end(item, outcome, shown_tally(turn, node, item))
    header.open_participants -= node.participant
    if item.index is not None:
        if not turn.closing:
            fan_out.run_ended(turn, node, item)
        return
    if was_running and node.lane is not None:
        del header.lanes[node.lane]
    if turn.closing:
        return
    if outcome.state in FAILED:
        _note_failure(turn, node, item)
    if node.counted_by or node.rule:
        threshold.item_ended(turn, node, item)
    if node.members:
        scopes.ended(turn, node, item)
    if node.kind == BINDING:
        triggers.run_ended(turn, node, item)


def shown_tally(turn: Turn, node: Node, item: Item) -> Tally | None:
    """The quorum that an item's events report: its fan-out's or vote's once it has one, else its own."""
    if item.started is not None and (node.fans_out or turn.case.ballots):
        ballot = turn.case.ballots.get(item.name)
        of_target = turn.case.tallies.get(target_tally_key(item.name))
        if of_target and (ballot is None or ballot.notice.run == item.run):
            return of_target
    return threshold.tally_of(turn.case, node) if node.rule and item.index is None else None


def target_tally_key(name: str) -> str:
    return name + "#"


def projected(projection: Expression, output: Json) -> Json:
    result = projection(output)
    values.dump(result, "the projected output")
    return result


def _merge(turn: Turn, node: Node, output: Json) -> None:
    if node.binding and node.binding.sub_case:
        if not node.output_projection:
            return  # a child's context stays its own; a mapping of it is the output already
    elif node.output_projection:
        output = projected(node.output_projection, output)
    elif not (node.capability or node.program or (node.binding and node.binding.human_task)):
        return  # an event's data is in the context already
    if output and isinstance(output, dict):
        turn.context_changed(turn.case.context.merge(output, node.merge_strategy), node.name)


def _note_failure(turn: Turn, node: Node, item: Item) -> None:
    if (
        node.kind == BINDING
        and node.name
        and turn.case.context.write_error(node.name, item.error, item.reason)
    ):
        turn.context_changed([ERRORS], node.name)
    if node.participant and not node.covered and turn.header.failure is None:
        turn.header.failure = node.name
