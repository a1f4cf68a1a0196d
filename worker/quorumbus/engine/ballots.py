"""Votes, on human tasks and action gates alike."""

from __future__ import annotations

from typing import Any, Literal

from msgspec.structs import replace

from quorumbus import times, values
from quorumbus.definition.binding_model import Electorate, HumanTask, VoteQuorum
from quorumbus.definition.expressions import ExpressionError, compile_jq
from quorumbus.engine import calls, gates, lifecycle, quorum, targets
from quorumbus.engine.nodes import Node
from quorumbus.engine.policy import duration, earliest
from quorumbus.engine.records import Ballot, Item
from quorumbus.engine.states import COMPLETED, DEADLINE, Outcome, Refused, fault, rejection
from quorumbus.engine.turn import Turn, count_of
from quorumbus.events import outgoing
from quorumbus.events.inputs import Vote
from quorumbus.events.outgoing import CastVote, HumanTaskNotice
from quorumbus.values import Json

EXPIRY = "expiry"
APPROVE, REJECT = "approve", "reject"


def open_human_task(turn: Turn, node: Node, item: Item, spec: HumanTask) -> None:
    context = targets.context_of(turn.case, item)
    if item.index is not None:
        context = context | {"item": item.element}
    expires_in = duration(spec.expires_in)
    if spec.expires_in_expression:
        try:
            expires_in = times.parse_duration(compile_jq(spec.expires_in_expression)(context))
        except ValueError as error:
            raise ExpressionError(f"expiresInExpression: {error}") from None
    open_ballot(
        turn,
        item.name,
        spec,
        spec.quorum,
        context,
        expires_in,
        item.deadline,
        run=item.run,
        title=_text(spec.title, spec.title_expression, context) or item.name,
        outcomes=list(dict.fromkeys([*spec.outcomes, APPROVE, REJECT])),
        input=node.input_projection(context) if node.input_projection else None,
        scope=_text(spec.scope, spec.scope_expression, context),
        types=spec.types,
    )
    turn.show_at_start(item, turn.case.tallies[lifecycle.target_tally_key(item.name)])


def open_ballot(
    turn: Turn,
    name: str,
    electorate: Electorate,
    rule: VoteQuorum | None,
    context: Json,
    expires_in: int | None,
    deadline: int | None,
    call: int = 0,
    **details: Any,
) -> None:
    users, groups, excluded = (
        _names(given, context)
        for given in (electorate.candidate_users, electorate.candidate_groups, electorate.exclude_users)
    )
    needed, seats = (rule.required, rule.instances) if rule else (1, 1)
    same_assignee = bool(rule and rule.allow_same_assignee)
    if (users is not None or groups is not None) and not groups:
        eligible = len(set(users or ()) - set(excluded or ()))
        seats = seats if same_assignee and eligible else min(seats, eligible)
        if seats < needed:
            raise ExpressionError(f"{needed} must approve, and only {eligible} may vote")
    tally = quorum.new_tally(turn.case, needed, seats)
    own_expiry = None if expires_in is None else turn.now + expires_in
    expires = earliest(deadline, own_expiry)
    notice = HumanTaskNotice(
        turn.header.definition,
        turn.header.key,
        name,
        quorum=count_of(tally),
        candidate_users=users,
        candidate_groups=groups,
        exclude_users=excluded,
        expires=None if expires is None else times.format_instant(expires),
        **details,
    )
    values.dump(notice, "the human task")
    keep = rule is not None and rule.on_threshold_reached == "KEEP"
    turn.case.ballots.put(name, Ballot(notice, turn.now, call, rule is not None, keep, same_assignee))
    turn.case.tallies.put(lifecycle.target_tally_key(name), tally)
    if own_expiry is not None:
        turn.case.arm(f"{EXPIRY}:{name}", own_expiry)
    turn.effects.human_tasks.append(turn.notice(outgoing.HUMAN_TASK_OPENED, notice, notice.expires))


def receive(turn: Turn, vote: Vote) -> None:
    ballot = turn.case.ballots.get(vote.item)
    if ballot is None:
        raise Refused(f"{vote.item!r} is not open for votes")
    cast = CastVote(
        vote.voter, check_vote(ballot, vote.voter, vote.groups, vote.outcome), turn.time, vote.data
    )
    try:
        values.dump([*ballot.votes, cast], "the list of votes")
    except values.BadValue as error:
        raise Refused(str(error)) from None
    key = lifecycle.target_tally_key(vote.item)
    tally = turn.case.tallies[key]
    verdict = quorum.count(turn.case, key, tally, completed=cast.outcome != REJECT)
    ballot.votes.append(cast)
    ballot.notice = replace(ballot.notice, quorum=count_of(tally))
    turn.case.ballots.put(vote.item, ballot)
    turn.effects.human_tasks.append(turn.notice(outgoing.HUMAN_TASK_VOTED, replace(ballot.notice, vote=cast)))
    if verdict:
        turn.effects.counts.append(f"quorum_{verdict}")
        _decide(turn, ballot, verdict == quorum.MET)


def check_vote(ballot: Ballot, voter: str, groups: list[str], outcome: str) -> str:
    """The outcome as the task spells it. Raises Refused if the vote would count for nothing."""
    notice = ballot.notice
    records_more = ballot.keep and notice.verdict in ("approved", "rejected")
    if notice.verdict and not (records_more and len(ballot.votes) < notice.quorum.of):
        raise Refused(f"{notice.item!r} is not open for votes: it was {notice.verdict}")
    if voter in (notice.exclude_users or ()):
        raise Refused(f"{voter!r} is excluded from voting on {notice.item!r}")
    restricted = notice.candidate_users is not None or notice.candidate_groups is not None
    if restricted and not (
        voter in (notice.candidate_users or ()) or set(groups) & set(notice.candidate_groups or ())
    ):
        raise Refused(f"{voter!r} is not a candidate for {notice.item!r}")
    if not ballot.same_assignee and any(cast.voter == voter for cast in ballot.votes):
        raise Refused(f"{voter!r} has already voted on {notice.item!r}")
    for known in notice.outcomes:
        if known.lower() == outcome.lower():
            return REJECT if known.lower() == REJECT else known
    raise Refused(f"{outcome!r} is not an outcome of {notice.item!r}; use {' or '.join(notice.outcomes)}")


def withdraw(turn: Turn, name: str) -> None:
    ballot = turn.case.ballots.get(name)
    if ballot and ballot.notice.verdict is None:
        _close(turn, ballot, "withdrawn")


def expire(turn: Turn, name: str) -> None:
    ballot = turn.case.ballots[name]
    _close(turn, ballot, "expired")
    count = ballot.notice.quorum
    message = f"{name} exceeded deadline with {count.completed} of the {count.required} votes that it needs"
    _conclude(turn, ballot, fault(message, DEADLINE))


def _decide(turn: Turn, ballot: Ballot, approved: bool) -> None:
    _close(turn, ballot, "approved" if approved else "rejected")
    last = ballot.votes[-1]
    if ballot.has_quorum:
        output = {"votes": values.copy(ballot.votes)}
    else:
        given = last.data if isinstance(last.data, dict) else {} if last.data is None else {"data": last.data}
        output = given | {"outcome": last.outcome}
    if not approved:
        rejecters = ", ".join(cast.voter for cast in ballot.votes if cast.outcome == REJECT)
        _conclude(turn, ballot, rejection(f"rejected by {rejecters}", output))
    elif ballot.call:
        gates.approve(turn, turn.case.calls[str(ballot.call)], ballot.notice.proposal)
    else:
        _conclude(turn, ballot, Outcome(COMPLETED, output))


def _conclude(turn: Turn, ballot: Ballot, outcome: Outcome) -> None:
    if ballot.call:
        calls.conclude(turn, turn.case.calls[str(ballot.call)], outcome)
    else:
        lifecycle.finish(turn, turn.items[ballot.notice.item], outcome)


def _close(
    turn: Turn, ballot: Ballot, verdict: Literal["approved", "rejected", "expired", "withdrawn"]
) -> None:
    name = ballot.notice.item
    ballot.notice = replace(ballot.notice, verdict=verdict)
    turn.case.ballots.put(name, ballot)
    turn.case.timers.drop(f"{EXPIRY}:{name}")
    turn.effects.human_tasks.append(turn.notice(outgoing.HUMAN_TASK_CLOSED, ballot.notice))


def _text(literal: str | None, source: str | None, context: Json) -> str | None:
    value = compile_jq(source)(context) if source else literal
    return None if value is None else values.as_text(value)


def _names(given: list[str] | str | None, context: Json) -> list[str] | None:
    """An expression that gives no names is an error: it must not open the vote to all, or to the maker."""
    if not isinstance(given, str):
        return given
    found = compile_jq(given)(context)
    names = found if isinstance(found, list) else [found]
    if not all(isinstance(name, str | int) and not isinstance(name, bool) for name in names):
        raise ExpressionError(
            f"`{given}` must give a name or a list of names, not {values.as_text(found)[:80]}"
        )
    return [str(name) for name in names]
