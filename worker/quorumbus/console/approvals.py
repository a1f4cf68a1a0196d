"""Routes for open ballots, and for votes."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, HTTPException, Query, Request, Response

from quorumbus import limits, times, values
from quorumbus.analysis.reading import Shown
from quorumbus.console.replies import content, giving, reply
from quorumbus.console.settings import Console, Shared
from quorumbus.console.users import User
from quorumbus.engine.ballots import REJECT, check_vote
from quorumbus.engine.case import Case
from quorumbus.engine.records import Ballot
from quorumbus.engine.states import Refused
from quorumbus.errors import SetupError
from quorumbus.events.commands import CaseKey, Vote, Word
from quorumbus.events.outgoing import CastVote, HumanTaskNotice

router = APIRouter()

_NO_IDENTITY = "nobody can vote here, since nobody signs in; start the console with --users-file"


class Approval(Shown):
    task: HumanTaskNotice
    opened: str
    votes: list[CastVote]
    refusal: str | None
    """Why the user's vote would count for nothing."""


class ApprovalPage(Shown):
    approvals: list[Approval]
    omitted: int
    """Further open ballots of these same cases."""
    next: str | None


class NewVote(Shown, forbid_unknown_fields=True):
    definition: Word
    key: CaseKey
    item: Word
    outcome: Word
    data: Any = None
    opened: str | None = None
    """The ballot's, as the voter saw it. The vote is refused if another has taken its place."""
    id: Word | None = None
    """Sent again under the same id, a vote still counts once."""
    voter: Word | None = None
    """Only under `quorumbus dev` without users, as is `groups`."""
    groups: list[str] | None = None


class SentVote(Shown):
    id: str
    voter: str


def approvals_of(case: Case, console: Console, user: User | None) -> tuple[list[Approval], int]:
    """Those that the user can vote on come first. Also gives how many were left out."""
    judged = [(ballot, _refusal(ballot, console, user)) for ballot in case.open_ballots()]
    judged.sort(key=lambda pair: (pair[1] is not None, pair[0].opened, pair[0].notice.item))
    shown = [
        Approval(task=b.notice, opened=times.format_instant(b.opened), votes=b.votes, refusal=refusal)
        for b, refusal in judged[: limits.SHOWN_BALLOTS]
    ]
    return shown, len(judged) - len(shown)


@router.get("/approvals", **giving(ApprovalPage))
async def list_approvals(
    console: Shared,
    request: Request,
    limit: Annotated[int, Query(ge=1, le=limits.PAGE_WHOLE_CASES, description="Of cases.")] = 20,
    cursor: str | None = None,
) -> Response:
    """The open human tasks and action gates of one page of cases, the longest wait first."""
    cases, cursor = await console.queries.awaiting_votes(limit, cursor)
    found = [approvals_of(case, console, request.user) for case in cases]
    approvals = [approval for shown, _ in found for approval in shown]
    return reply(ApprovalPage(approvals=approvals, omitted=sum(count for _, count in found), next=cursor))


@router.post("/votes", **giving(SentVote, 202), openapi_extra={"requestBody": content(NewVote)})
async def vote(console: Shared, request: Request) -> Response:
    """Votes as the user who is signed in. Answers once Kafka has the vote, or 409 if it would not count."""
    try:
        asked = msgspec.convert(values.parse(await request.body()), NewVote)
    except (values.BadValue, msgspec.ValidationError) as error:
        raise SetupError(f"bad vote: {error}") from None
    voter = _voter(asked, console, request.user)
    ballot = (await console.queries.case(asked.definition, asked.key)).case.ballots.get(asked.item)
    if ballot is None:
        raise Refused(f"{asked.item!r} is not open for votes")
    if asked.opened not in (None, times.format_instant(ballot.opened)):
        raise Refused(f"{asked.item!r} was opened anew since you saw it; read it again")
    outcome = check_vote(ballot, voter.name, voter.groups, asked.outcome)
    cast = Vote(asked.definition, asked.key, asked.item, voter.name, outcome, voter.groups, asked.data)
    # An id of one voter's choosing must not make another's vote look like a duplicate.
    sent = await console.client.send(cast, id=asked.id and f"{voter.name}:{asked.id}")
    return reply(SentVote(id=sent, voter=voter.name), 202)


def _voter(asked: NewVote, console: Console, user: User | None) -> User:
    if console.settings.chooses_voter:
        if asked.voter is None:
            raise SetupError("say who votes, in `voter`")
        return User(asked.voter, asked.groups or [])
    if user is None:
        raise HTTPException(403, _NO_IDENTITY)
    if asked.voter is not None or asked.groups is not None:
        raise HTTPException(403, "the voter is the user who is signed in; leave out `voter` and `groups`")
    return user


def _refusal(ballot: Ballot, console: Console, user: User | None) -> str | None:
    if user is None:
        return None if console.settings.chooses_voter else _NO_IDENTITY
    try:
        check_vote(ballot, user.name, user.groups, REJECT)
    except Refused as refusal:
        return str(refusal)
    return None
