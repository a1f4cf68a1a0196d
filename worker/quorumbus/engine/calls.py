"""Calls of capabilities, for bindings and steps alike: attempts, back-off, results and cancellation."""

from __future__ import annotations

from hashlib import blake2b
from typing import TYPE_CHECKING

from quorumbus import times, values
from quorumbus.engine import ballots, gates, lifecycle, quorum, targets, triggers
from quorumbus.engine.case import Case
from quorumbus.engine.nodes import Node
from quorumbus.engine.records import Call, Item
from quorumbus.engine.states import COMPLETED, ERROR, FAULTED, Outcome, fault, rejection
from quorumbus.engine.steps import machine
from quorumbus.engine.turn import Turn
from quorumbus.events import outgoing
from quorumbus.events.inputs import Answer, Result
from quorumbus.events.outgoing import Failure, LateResult, TaskCancellation, TaskRequest
from quorumbus.values import JsonObject

if TYPE_CHECKING:
    from quorumbus.engine.plan import Plan

BACKOFF = "backoff"


def identity_of(turn: Turn, item: Item) -> str:
    """The same across attempts, crashes and the retry command, and different for all other work."""
    binding = item if item.index is None else turn.items[item.owner or ""]
    return f"{turn.header.seed}/{item.name}/{binding.firing}"


def begin_for_item(turn: Turn, node: Node, item: Item) -> None:
    assert node.capability
    if node.input_projection:
        targets.input_of(turn.case, node, item)  # raises now, while there is no call to take back
    call = Call(turn.next_serial(), item.name, node.capability, item.name, item.run, identity_of(turn, item))
    call.deadline, call.remote, item.call = item.deadline, node.remote, call.id
    attempt(turn, call)


def attempt(turn: Turn, call: Call) -> None:
    call.traceparent = call.traceparent or turn.traceparent
    turn.case.calls.put(str(call.id), call)
    request = request_for(turn.plan, turn.case, call)
    if not call.remote:
        turn.header.local_calls += 1
        turn.effects.starts[request.token] = request
    else:
        try:
            values.dump(request, "the remote task")
        except values.BadValue as error:
            conclude(turn, call, fault(error))
            return
        event = turn.notice(outgoing.TASK_REQUESTED, request, request.deadline)
        turn.effects.tasks.append((call.capability, event))
    call.in_flight = True


def request_for(plan: Plan, case: Case, call: Call) -> TaskRequest:
    header, item = case.header, case.items[call.owner]
    binding = item if item.index is None else case.items[item.owner or ""]
    node = plan.nodes[binding.name]
    return TaskRequest(
        header.definition,
        header.key,
        call.capability,
        call.name,
        call.run,
        token_of(case, call),
        call.earlier_attempts + call.attempt,
        blake2b(f"{call.identity}/{call.phase}".encode(), digest_size=16).hexdigest(),
        call.input if call.frame else targets.input_of(case, node, item),
        triggers.event_of(case, node, binding),
        _results(case, node, binding) if node.rule else None,
        item.element,
        None if call.deadline is None else times.format_instant(call.deadline),
        call.approved,
        call.traceparent,
    )


def token_of(case: Case, call: Call) -> str:
    return f"{call.id}.{call.phase}.{call.attempt}.{case.header.uid}"


def receive(turn: Turn, result: Result) -> None:
    case, answer = turn.case, result.answer
    call = case.calls.get(result.token.partition(".")[0])
    if call is None or not call.in_flight or token_of(case, call) != result.token:
        _receive_late(turn, result)
        return
    call.in_flight = False
    turn.header.local_calls -= not call.remote
    turn.traceparent = result.traceparent or call.traceparent
    if not call.remote:
        step = case.frames[str(call.frame)].step if call.frame else None
        turn.cause = turn.change_id(turn.items[step or call.owner])
    if answer.error is not None:
        _fail_attempt(turn, call, answer)
    elif answer.reject is not None:
        conclude(turn, call, rejection(answer.reject))
    elif answer.propose is not None:
        gates.propose(turn, call, answer.propose)
    else:
        conclude(turn, call, Outcome(COMPLETED, answer.output))


def conclude(turn: Turn, call: Call, outcome: Outcome) -> None:
    if call.frame:
        machine.finish(turn, turn.case.frames[str(call.frame)], outcome)
    else:
        lifecycle.finish(turn, turn.items[call.owner], outcome)


def stop(turn: Turn, call: Call) -> None:
    case = turn.case
    case.calls.drop(str(call.id))
    if call.last_error is not None:
        case.timers.drop(f"{BACKOFF}:{call.id}")
    if call.ballot:
        ballots.withdraw(turn, call.ballot)
    if not call.in_flight:
        return
    token = token_of(case, call)
    if call.remote:
        case.notes.put(f"abandoned|{token}", (call.name, call.run))
        data = TaskCancellation(turn.header.definition, turn.header.key, token)
        turn.effects.tasks.append((call.capability, turn.notice(outgoing.TASK_CANCELLED, data)))
    else:
        turn.header.local_calls -= 1
        if turn.effects.starts.pop(token, None) is None:
            turn.effects.stops.append(token)


def withhold(turn: Turn, call: Call) -> None:
    """Its cancellation is certain, so a handler that has not been called yet need not be."""
    turn.effects.starts.pop(token_of(turn.case, call), None)


def waiting_for(call: Call) -> str:
    if call.ballot:
        return f"the approval of what {call.capability} proposed"
    if call.in_flight:
        return f"the capability {call.capability}"
    return f"attempt {call.attempt} of {call.capability}, after: {call.last_error}"


def publish_late(turn: Turn, name: str, run: int, output: object, error: str | None) -> None:
    failure = None if error is None else Failure(values.clipped(error))
    header = turn.header
    turn.publish(outgoing.LATE_RESULT, LateResult(header.definition, header.key, name, run, output, failure))


def _fail_attempt(turn: Turn, call: Call, answer: Answer) -> None:
    message = answer.error or "the handler failed"
    if call.frame:
        backoff = machine.op_of(turn, turn.case.frames[str(call.frame)]).backoff
    else:
        backoff = turn.node_of(turn.items[call.owner]).backoff
    if answer.permanent or call.attempt >= backoff.attempts:
        conclude(turn, call, Outcome(FAULTED, None, ERROR, message, permanent=answer.permanent))
        return
    turn.case.arm(f"{BACKOFF}:{call.id}", turn.now + backoff.delay_after(call.attempt, call.identity))
    call.attempt += 1
    call.last_error = values.clipped(message)
    turn.case.calls.put(str(call.id), call)


def _receive_late(turn: Turn, result: Result) -> None:
    note, answer = f"abandoned|{result.token}", result.answer
    name, run = turn.case.notes.get(note, (result.name, result.run))
    if name is None:
        turn.effects.counts.append("duplicates")
        return
    turn.case.notes.drop(note)
    publish_late(turn, name, run, answer.output, answer.reject if answer.error is None else answer.error)


def _results(case: Case, node: Node, binding: Item) -> JsonObject:
    """The members that had completed when the binding started; with agreeOn, those that agreed."""
    assert node.rule
    agree_on = node.rule.agree_on
    results = {}
    for name in node.rule.members:
        member = case.items[name]
        if member.state == COMPLETED and member.change < binding.begun:
            results[name] = member.output
    if agree_on:
        answer = case.tallies[node.name].answer
        return {name: output for name, output in results.items() if quorum.agrees(agree_on, output, answer)}
    return results
