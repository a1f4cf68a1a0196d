"""What each kind of timer does when it is due. A timer is named `kind:subject`."""

from __future__ import annotations

from quorumbus.engine import ballots, calls, ending, targets, threshold, triggers
from quorumbus.engine.states import DEADLINE, OPEN, fault
from quorumbus.engine.steps import deadlock, machine
from quorumbus.engine.turn import Turn
from quorumbus.times import format_duration


def fire(turn: Turn, name: str, due: int) -> None:
    kind, _, subject = name.partition(":")
    case, plan = turn.case, turn.plan
    case.timers.drop(name)
    turn.cause = turn.change_id(turn.items[subject]) if subject in plan.nodes else f"{turn.id_prefix}1"
    if kind == ending.CASE_TIMEOUT:
        allowed = format_duration(plan.timeout or 0)
        ending.end_case(turn, fault(f"the case exceeded deadline: its timeout is {allowed}", DEADLINE))
    elif kind == triggers.TICK:
        turn.header.unprompted_runs = 0
        triggers.tick(turn, plan.nodes[subject], due)
    elif kind == triggers.WAIT:
        targets.expire(turn, plan.nodes[subject], f"exceeded deadline waiting for {_guards(turn, subject)}")
    elif kind == targets.TIMEOUT:
        node, call = plan.nodes[subject], case.calls.get(str(turn.items[subject].call))
        waited = f" waiting for {calls.waiting_for(call)}" if call else ""
        targets.expire(turn, node, f"exceeded deadline after {format_duration(node.timeout or 0)}{waited}")
    elif kind == calls.BACKOFF:
        calls.attempt(turn, case.calls[subject])
    elif kind == ballots.EXPIRY:
        ballots.expire(turn, subject)
    elif kind == deadlock.TIMER:
        turn.later(deadlock.suspect, turn, subject)
    else:
        machine.wake(turn, case.frames[subject])


def _guards(turn: Turn, name: str) -> str:
    node = turn.plan.nodes[name]
    assert node.rule
    if threshold.tally_of(turn.case, node).verdict:
        return "its other guards"
    waited = [member for member in node.rule.members if turn.items[member].state in OPEN]
    return ", ".join(waited[:10]) + (" and more" if len(waited) > 10 else "")
