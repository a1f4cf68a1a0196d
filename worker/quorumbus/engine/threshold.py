"""Decides the quorums that name an ended item, and is the threshold evaluator that acts on the verdicts."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import takewhile

from quorumbus.definition.expressions import ExpressionError
from quorumbus.engine import calls, lifecycle, quorum, scopes
from quorumbus.engine.case import Case
from quorumbus.engine.nodes import BINDING, COMPOUND, Node
from quorumbus.engine.records import Item, Tally, Verdict
from quorumbus.engine.states import (
    COMPLETED,
    ERROR,
    OPEN,
    PENDING,
    QUORUM_MET,
    QUORUM_UNREACHABLE,
    Outcome,
    cancellation,
    fault,
)
from quorumbus.engine.steps import joins
from quorumbus.engine.turn import Turn
from quorumbus.events.inputs import Hop


def tally_of(case: Case, owner: Node) -> Tally:
    tally = case.tallies.get(owner.name)
    if tally is None:
        assert owner.rule
        tally = case.tallies[owner.name] = owner.rule.new_tally(case)
    return tally


def item_ended(turn: Turn, node: Node, item: Item) -> None:
    if node.rule and not node.repeatable:
        close(turn, node, item)
    count_member(turn, node.counted_by, item)


def close(turn: Turn, owner: Node, cause: Item) -> None:
    """The owner will not start any more, so a quorum that is still undecided never will be."""
    tally = tally_of(turn.case, owner)
    if tally.verdict is None:
        tally.verdict = quorum.CLOSED
        turn.case.tallies.put(owner.name, tally)
        _release_spared(turn, owner, cause)


def count_member(turn: Turn, owners: list[Node], member: Item) -> None:
    # Every quorum is decided before any of them acts, so that their order in the file does not matter.
    decided: list[tuple[Node, str | ExpressionError]] = []
    for owner in owners:
        rule = owner.rule
        assert rule
        completed = member.state == COMPLETED or member.name in rule.need_only_end
        tally, mandatory = tally_of(turn.case, owner), member.name in rule.mandatory
        try:
            if verdict := quorum.count(
                turn.case, owner.name, tally, completed, mandatory, rule.agree_on, member.output
            ):
                decided.append((owner, verdict))
        except ExpressionError as error:
            decided.append((owner, error))
    for owner, decision in decided:
        if decision == quorum.MET:
            turn.effects.counts.append("quorum_met")
            meet(turn, owner, member)
        else:
            _release_spared(turn, owner, member)
            record_fault(turn, member, tally_of(turn.case, owner), decision, owner=owner.name)


def meet(turn: Turn, owner: Node, member: Item) -> None:
    """Also for a compound's exit condition, where `member` is the compound itself."""
    assert owner.rule
    item = turn.items[owner.name]
    if owner.rule.cancels:
        doom(turn, member, owner.rule.members, owner.name if owner.kind == COMPOUND else None)
    else:
        _release_spared(turn, owner, member)
    if owner.kind == BINDING:
        turn.consider(owner, turn.change_id(member))
    elif item.state in OPEN:
        cause, turn.cause = turn.cause, turn.change_id(member)
        if item.state == PENDING:  # the retry command kept enough of its members
            turn.start(item, tally_of(turn.case, owner))
        lifecycle.end(turn, owner, item, Outcome(COMPLETED))
        turn.cause = cause


def doom(turn: Turn, member: Item, keys: Iterable[str], scope: str | None = None) -> None:
    """Marks the open ones of `keys` for the evaluator to cancel."""
    doomed = [key for key in keys if turn.items[key].state in OPEN]
    for key in doomed:
        item = turn.case.dirty["i" + key] = turn.items[key]
        item.doomed = True
        if item.call and (item.index is not None or not is_spared(turn, turn.node_of(item))):
            calls.withhold(turn, turn.case.calls[str(item.call)])
    if doomed:
        _record(turn, member, Verdict(turn.change_id(member), member.name, doomed, scope))


def record_fault(
    turn: Turn,
    member: Item,
    tally: Tally,
    why: str | ExpressionError,
    owner: str | None = None,
    frame: int = 0,
) -> None:
    verdict = Verdict(turn.change_id(member), member.name, fault=owner, frame=frame)
    if isinstance(why, ExpressionError):
        verdict.reason, verdict.message = ERROR, str(why)
    else:
        turn.effects.counts.append("quorum_unreachable")
        verdict.reason = QUORUM_UNREACHABLE
        verdict.message = quorum.why_unreachable(tally, member.name, member.state)
    _record(turn, member, verdict)


def is_spared(turn: Turn, node: Node) -> bool:
    return any(
        owner.kind == BINDING and tally_of(turn.case, owner).verdict is None for owner in node.counted_by
    )


def evaluate(turn: Turn) -> int:
    """Carries out the verdicts of the oldest deciding state change, and gives their number."""
    pending = turn.header.pending
    cause = pending[0].cause
    verdicts = list(takewhile(lambda verdict: verdict.cause == cause, pending))
    del pending[: len(verdicts)]
    for verdict in verdicts:
        turn.cause, turn.traceparent = cause, verdict.traceparent
        for name in verdict.held:
            turn.consider(turn.plan.nodes[name])
        outcome = fault(verdict.message, verdict.reason or ERROR, verdict.member)
        if verdict.frame:
            joins.fault_quorum(turn, verdict.frame, outcome)
        elif verdict.fault is None:
            _cancel(turn, verdict)
        elif (item := turn.items[verdict.fault]).state in OPEN:
            lifecycle.end(turn, turn.node_of(item), item, outcome)
    return len(verdicts)


def _cancel(turn: Turn, verdict: Verdict) -> None:
    outcome = cancellation(QUORUM_MET, verdict.member)
    remaining, progressed = verdict.cancel, True
    while remaining and progressed:  # cancelling a gate frees the members that it spared
        spared = [key for key in remaining if not _try_cancel(turn, key, outcome)]
        remaining, progressed = spared[::-1], len(spared) < len(remaining)  # a chain may run either way
    if verdict.scope:
        scopes.cancel_pending(turn, turn.plan.nodes[verdict.scope])


def _try_cancel(turn: Turn, key: str, outcome: Outcome) -> bool:
    item = turn.items.get(key)
    if item is None or item.state not in OPEN or not item.doomed:
        return True
    if item.op is not None:
        return joins.cancel_member(turn, key, item, outcome)
    node = turn.node_of(item)
    if item.index is None and is_spared(turn, node):
        return False
    lifecycle.end(turn, node, item, outcome)
    return True


def _release_spared(turn: Turn, owner: Node, cause: Item) -> None:
    if owner.kind == BINDING and owner.rule:
        spared = [name for name in owner.rule.members if turn.items[name].doomed]
        if spared:
            doom(turn, cause, spared)


def _record(turn: Turn, member: Item, verdict: Verdict) -> None:
    header = turn.header
    if not header.pending or header.pending[-1].cause != verdict.cause:
        address = turn.envelope(header.definition, header.key, verdict.cause)
        turn.effects.messages.append(Hop(item=member.name, state=member.state, **address))
    verdict.traceparent = turn.traceparent
    header.pending.append(verdict)
