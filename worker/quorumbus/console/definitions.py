"""Routes for the deployed versions of definitions. A version is named by its content hash."""

from fastapi import APIRouter, Response

from quorumbus import times
from quorumbus.analysis.diff import Diff, diff
from quorumbus.analysis.graph import Graph, graph_of
from quorumbus.analysis.projection import Projection, project
from quorumbus.analysis.reading import Shown
from quorumbus.console.replies import giving, reply
from quorumbus.console.settings import Shared

router = APIRouter()


class Version(Shown):
    name: str
    version: str
    title: str | None
    label: str | None
    """The definition's own `version`."""
    current: bool
    """New cases start on it."""
    changed: str
    """When it was last deployed if it is current, and else when it was replaced."""
    event_types: list[str]


class Versions(Shown):
    versions: list[Version]
    """By name, the latest first."""


class DefinitionView(Shown):
    graph: Graph
    projection: Projection


class Comparison(Shown):
    diff: Diff
    before: Graph
    after: Graph


@router.get("/definitions", **giving(Versions))
async def list_definitions(console: Shared) -> Response:
    registry = console.queries.registry
    plans = await console.queries.plans()
    changed, current = await registry.versions(), await registry.current()
    plans.sort(key=lambda plan: (plan.name, plan.version not in current, -changed[plan.version]))
    versions = [
        Version(
            name=plan.name,
            version=plan.version,
            title=plan.definition.title,
            label=plan.definition.version,
            current=plan.version in current,
            changed=times.format_instant(changed[plan.version]),
            event_types=list(plan.triggers_by_type),
        )
        for plan in plans
    ]
    return reply(Versions(versions=versions))


@router.get("/definition", **giving(DefinitionView))
async def show_definition(console: Shared, version: str) -> Response:
    plan = await console.queries.version(version)
    return reply(DefinitionView(graph=graph_of(plan), projection=project(plan)))


@router.get("/diff", **giving(Comparison))
async def compare_versions(console: Shared, old: str, new: str) -> Response:
    before, after = await console.queries.version(old), await console.queries.version(new)
    return reply(Comparison(diff=diff(before, after), before=graph_of(before), after=graph_of(after)))
