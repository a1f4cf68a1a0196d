"""Action gates: a handler's proposal waits for approval, and anything unclear counts as not approved."""

from __future__ import annotations

from decimal import Decimal

from quorumbus import values
from quorumbus.definition.expressions import ExpressionError
from quorumbus.engine import ballots, calls
from quorumbus.engine.policy import duration
from quorumbus.engine.records import Call
from quorumbus.engine.states import fault
from quorumbus.engine.turn import Turn
from quorumbus.events.outgoing import Proposal
from quorumbus.values import Json, JsonObject


def propose(turn: Turn, call: Call, proposal: Proposal) -> None:
    gate = turn.plan.gates.get(proposal.type)
    if gate is None:
        known = ", ".join(turn.plan.gates) or "none"
        calls.conclude(turn, call, fault(f"no action gate names the type {proposal.type!r} (gates: {known})"))
        return
    if call.approved and values.same(values.copy(call.approved), values.copy(proposal)):
        calls.conclude(
            turn, call, fault("the handler proposed again what was just approved; see task.approved")
        )
        return
    if _approves_itself(gate.auto_approve, proposal.parameters):
        approve(turn, call, proposal)
        return
    other = turn.case.ballots.get(call.name)
    name = f"{call.name}#{call.id}" if other and other.notice.verdict is None else call.name
    try:
        ballots.open_ballot(
            turn,
            name,
            gate,
            gate.quorum or turn.plan.spec.quorum,
            turn.case.context.view(),
            duration(gate.expires_in),
            call.deadline,
            call.id,
            run=call.run,
            title=proposal.description or proposal.type,
            outcomes=[ballots.APPROVE, ballots.REJECT],
            proposal=proposal,
        )
    except (ExpressionError, values.BadValue) as error:
        calls.conclude(turn, call, fault(error))
        return
    call.ballot = name
    turn.case.calls.put(str(call.id), call)


def approve(turn: Turn, call: Call, proposal: Proposal | None) -> None:
    call.approved, call.ballot = proposal, None
    call.phase, call.attempt = call.phase + 1, 1
    calls.attempt(turn, call)


def _approves_itself(rule: bool | JsonObject, parameters: JsonObject) -> bool:
    if isinstance(rule, bool):
        return rule
    return bool(rule) and all(name in parameters and _fits(rule[name], parameters[name]) for name in rule)


def _fits(allowed: Json, value: Json) -> bool:
    if isinstance(allowed, dict):
        if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
            return False
        number = Decimal(str(value))
        return (
            Decimal(str(allowed.get("min", "-Infinity")))
            <= number
            <= Decimal(str(allowed.get("max", "Infinity")))
        )
    return any(values.same(option, value) for option in (allowed if isinstance(allowed, list) else [allowed]))
