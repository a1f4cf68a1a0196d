"""When and how a case ends."""

from __future__ import annotations

from quorumbus import values
from quorumbus.definition.expressions import ExpressionError, compile_jq
from quorumbus.definition.model import Completion, GoalSet
from quorumbus.engine import children, fan_out, lifecycle, triggers
from quorumbus.engine.nodes import SCENARIO
from quorumbus.engine.states import CASE_ENDED, COMPLETED, ERROR, OPEN, RUNNING, Outcome, cancellation, fault
from quorumbus.engine.turn import Turn

CASE_TIMEOUT = "case"


def end_if_over(turn: Turn) -> None:
    header, completion = turn.header, turn.plan.spec.completion
    outcome = None
    if completion and header.goals_stale:
        header.goals_stale = False
        outcome = _judge_goals(turn, completion)
    if outcome is None and header.failure is not None and not header.running_bindings:
        failed = turn.items[header.failure]
        message = f"{failed.name}: {failed.error}" if failed.name else failed.error
        outcome = fault(message, failed.reason or ERROR)
    elif (
        not completion and header.failure is None and not header.open_participants and turn.plan.participants
    ):
        outcome = Outcome(COMPLETED, turn.items[SCENARIO].output if SCENARIO in turn.plan.nodes else None)
    if outcome:
        turn.cause = f"{turn.id_prefix}{header.sequence}"
        end_case(turn, outcome)


def end_case(turn: Turn, outcome: Outcome) -> None:
    turn.closing = True
    cancelled = cancellation(CASE_ENDED)
    for node in turn.plan.ordered:
        item = turn.items[node.name]
        if item.state in OPEN:
            lifecycle.end(turn, node, item, cancelled)
        if node.fans_out:
            fan_out.end_runs(turn, node, cancelled)
    if turn.plan.output:
        try:
            outcome = outcome._replace(output=turn.plan.output(turn.case.context.view()))
            values.dump(outcome.output, "the case's output")
        except (ExpressionError, values.BadValue) as error:
            outcome = fault(error) if outcome.state == COMPLETED else outcome._replace(output=None)
    close(turn, outcome)


def close(turn: Turn, outcome: Outcome) -> None:
    """The case's own last event."""
    case, header = turn.case, turn.header
    for name in list(case.timers):
        case.timers.drop(name)
    header.pending, turn.agenda, turn.stirred = [], None, None
    header.state, header.reason, header.ended = outcome.state, outcome.reason, turn.now
    header.error = outcome.message and values.clipped(outcome.message)
    turn.change_case(RUNNING, outcome.output)
    if header.parent and header.parent.waits:
        children.tell_parent(turn, header.parent)


def _judge_goals(turn: Turn, completion: Completion) -> Outcome | None:
    """Failure is tested first: a case that meets both must not pass for a success."""

    def reached(goal: str | GoalSet) -> list[str]:
        if isinstance(goal, str):
            return [goal] if triggers.holds(turn, compile_jq(turn.plan.goals[goal])) else []
        if goal.any_of:
            return next(filter(None, map(reached, goal.any_of)), [])
        parts = [reached(part) for part in goal.all_of or ()]
        return [name for part in parts for name in part] if all(parts) else []

    try:
        if completion.failure and (names := reached(completion.failure)):
            return fault(f"the failure goal {', '.join(names)} was reached")
        if completion.success and reached(completion.success):
            return Outcome(COMPLETED)
        if completion.done_when and triggers.holds(turn, compile_jq(completion.done_when)):
            return Outcome(COMPLETED)
    except ExpressionError as error:
        return fault(error)
    return None
