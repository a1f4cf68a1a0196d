"""After an input: starts all that may start, then ends the case if it is over."""

from __future__ import annotations

from heapq import heappop, heappush

from quorumbus import limits
from quorumbus.definition.expressions import ExpressionError
from quorumbus.engine import ending, lifecycle, scopes, targets, threshold, triggers
from quorumbus.engine.nodes import BINDING, Node
from quorumbus.engine.quorum import MET
from quorumbus.engine.records import Item
from quorumbus.engine.states import COMPLETED, OPEN, PENDING, RUNNING, fault
from quorumbus.engine.steps import deadlock
from quorumbus.engine.turn import Turn


def settle(turn: Turn) -> None:
    header, plan = turn.header, turn.plan
    moves = 0
    while header.state == RUNNING:
        moves += 1
        if moves > limits.STEPS_PER_TURN:
            ending.end_case(turn, fault(f"over {limits.STEPS_PER_TURN:,} moves with no wait between them"))
        elif turn.agenda:
            action, arguments = turn.agenda.pop()
            action(*arguments)
        elif turn.changed_keys:
            triggers.context_changed(turn)
            if header.unprompted_runs > limits.UNPROMPTED_RUNS:
                message = f"bindings fired each other {limits.UNPROMPTED_RUNS:,} times with no outside input"
                ending.end_case(turn, fault(message))
        elif turn.candidates:
            node = plan.ordered[heappop(turn.candidates)]
            turn.cause = turn.wakers.pop(node.index)
            if node.lane is None:
                _try_start(turn, node)
            else:
                heappush(_queue(turn, node.lane), node.index)
        elif header.pending:
            return  # the cascade may yet take what is next in a lane
        elif plan.lanes and _start_next_in_lane(turn):
            continue
        elif turn.stirred:
            deadlock.look_for(turn, turn.stirred.popitem()[0])
        else:
            ending.end_if_over(turn)
            return


def _queue(turn: Turn, lane: str) -> list[int]:
    if lane not in turn.case.queues:
        turn.case.queues[lane] = [node.index for node in turn.plan.lanes[lane]]
    return turn.case.queues[lane]


def _start_next_in_lane(turn: Turn) -> bool:
    for lane in turn.plan.lanes:
        if lane not in turn.header.lanes and (queue := _queue(turn, lane)):
            _try_start(turn, turn.plan.ordered[heappop(queue)])
            return True
    return False


def _try_start(turn: Turn, node: Node) -> None:
    item = turn.items[node.name]
    try:
        if node.kind == BINDING:
            if not _may_start(turn, node, item):
                return
        elif item.state not in OPEN:
            return
        elif item.state == RUNNING:
            if node.exit and triggers.holds(turn, node.exit):
                scopes.exit_early(turn, node)
            return
        elif _is_doomed(turn, node, node) or (node.rule and threshold.tally_of(turn.case, node).verdict):
            return
        if node.when and not triggers.holds(turn, node.when):
            return
    except ExpressionError as error:
        lifecycle.end(turn, node, item, fault(error))
        return
    if node.kind == BINDING:
        if node.group and turn.items[node.group.name].state == PENDING:
            scopes.start(turn, node.group)
        targets.start(turn, node, item)
    else:
        scopes.start(turn, node)


def _may_start(turn: Turn, node: Node, item: Item) -> bool:
    if item.state != PENDING or item.fired is None:
        return False
    if node.rule and threshold.tally_of(turn.case, node).verdict != MET:
        return False
    if node.compound and (not _admits(turn, node.compound, item) or _is_doomed(turn, node.compound, node)):
        return False
    return not (
        (item.doomed and _is_doomed(turn, node, node)) or (node.group and _is_doomed(turn, node.group, node))
    )


def _admits(turn: Turn, compound: Node, member: Item) -> bool:
    state = turn.items[compound.name].state
    if state == RUNNING:
        return threshold.tally_of(turn.case, compound).verdict is None  # else its fault is on the way
    return state == COMPLETED and member.resumes


def _is_doomed(turn: Turn, node: Node, starter: Node) -> bool:
    """Whether a doomed item is spared is known only once the cascade is over, so `starter` waits for that."""
    if not turn.items[node.name].doomed:
        return False
    if turn.header.pending:
        turn.header.pending[-1].held.append(starter.name)
        return True
    return not threshold.is_spared(turn, node)
