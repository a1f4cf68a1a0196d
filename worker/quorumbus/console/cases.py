"""Routes for the list of cases, and for one case. Keys are query parameters, since a key may be `..`."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response

from quorumbus import limits, times
from quorumbus.analysis.explain import Explanation, explain
from quorumbus.analysis.graph import Graph, graph_of
from quorumbus.analysis.listing import CasePage, row_of
from quorumbus.analysis.projection import Projection, project
from quorumbus.analysis.reading import Reading, Shown
from quorumbus.console.approvals import Approval, approvals_of
from quorumbus.console.replies import giving, reply
from quorumbus.console.settings import Shared
from quorumbus.engine import children
from quorumbus.errors import SetupError
from quorumbus.store.queries import STATES, NotFound, Selection

router = APIRouter()

Duration = Annotated[
    str | None, Query(description="Such as 15m: since its start, or its end once it has one.")
]


class Counts(Shown):
    definitions: dict[str, dict[str, int]]
    """For each definition, the number of cases with each status."""


class CaseLink(Shown):
    definition: str
    key: str


class CaseView(Shown):
    explanation: Explanation
    graph: Graph
    approvals: list[Approval]
    approvals_omitted: int
    parent: CaseLink | None


class CaseData(Shown):
    value: Any
    child: CaseLink | None = None


async def _selection(
    definition: str | None = None,
    state: Annotated[list[str] | None, Query(description=f"Any of {', '.join(STATES)}.")] = None,
    older_than: Duration = None,
    newer_than: Duration = None,
    oldest_first: bool = False,
) -> Selection:
    try:
        ages = [times.parse_duration(age) if age else None for age in (older_than, newer_than)]
    except ValueError as error:
        raise SetupError(str(error)) from None
    return Selection.by_age(definition, state or (), ages[0], ages[1], oldest_first)


Selected = Annotated[Selection, Depends(_selection)]


@router.get("/cases", **giving(CasePage))
async def list_cases(
    console: Shared,
    selection: Selected,
    key: str | None = None,
    limit: Annotated[int, Query(ge=1, le=limits.PAGE_CASES)] = 50,
    cursor: str | None = None,
) -> Response:
    """One page of cases, the newest first."""
    if key:
        page, cursor = await console.queries.with_key(key, selection), None
    else:
        page, cursor = await console.queries.cases(selection, limit, cursor)
    return reply(CasePage(cases=[row_of(*listed) for listed in page], next=cursor))


@router.get("/counts", **giving(Counts))
async def count_cases(console: Shared, selection: Selected) -> Response:
    counts = await console.queries.counts(selection)
    return reply(Counts(definitions={name: dict(found) for name, found in counts.items()}))


@router.get("/case", **giving(CaseView))
async def show_case(console: Shared, request: Request, definition: str, key: str) -> Response:
    """Its explanation, graph and open ballots. With If-None-Match, 304 until it changes."""
    if known := request.headers.get("if-none-match"):
        _, revision = await console.queries.locate(definition, key)
        if known == _tag(revision):
            return Response(status_code=304, headers={"etag": known})
    plan, case, revision = await console.queries.case(definition, key)
    approvals, omitted = approvals_of(case, console, request.user)
    parent = case.header.parent
    view = CaseView(
        explanation=explain(plan, case, times.now()),
        graph=graph_of(plan, case),
        approvals=approvals,
        approvals_omitted=omitted,
        parent=CaseLink(definition=parent.definition, key=parent.key) if parent else None,
    )
    return reply(view, headers={"etag": _tag(revision)})


@router.get("/case/data", **giving(CaseData))
async def show_case_data(console: Shared, definition: str, key: str, item: str | None = None) -> Response:
    """The output of an item's latest run, or without `item` the context."""
    plan, case, _ = await console.queries.case(definition, key)
    if item is None:
        return reply(CaseData(value=case.context.view()))
    runs = [run for run in case.items.values() if run.name == item]
    if not runs:
        if item not in {node.id for node in graph_of(plan).nodes}:
            raise NotFound(f"{definition} has no item {item!r}")
        return reply(CaseData(value=None))
    latest = max(runs, key=lambda run: run.change)
    binding = Reading(plan, case).node_of(latest).binding
    child = None
    if binding and binding.sub_case and latest.started and (latest.owner or not binding.for_each):
        child = CaseLink(definition=binding.sub_case.name, key=children.key_of(case.header, latest))
    return reply(CaseData(value=latest.output, child=child))


@router.get("/case/projection", **giving(Projection))
async def project_case(console: Shared, definition: str, key: str) -> Response:
    plan, case, _ = await console.queries.case(definition, key)
    return reply(project(plan, case))


def _tag(revision: int) -> str:
    return f'W/"{revision}"'
