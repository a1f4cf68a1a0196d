"""What was added, removed and changed between two versions of a definition."""
# ruff: noqa: RUF012  (msgspec copies empty defaults)

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, Literal

from quorumbus import values
from quorumbus.analysis.graph import graph_of
from quorumbus.analysis.reading import Shown
from quorumbus.definition.fields import Model, spellings
from quorumbus.definition.step_model import Step
from quorumbus.definition.structure import models_in
from quorumbus.engine.plan import Plan

_SECTIONS = {
    "bindings": "binding",
    "compounds": "compound",
    "milestones": "milestone",
    "goals": "goal",
    "capabilities": "capability",
    "workers": "worker",
    "action_gates": "gate",
}
_THRESHOLDS = {
    *("requires.atLeast", "mofnRequired", "completionSemantics", "forEach.atLeast", "subCase.requiredCount"),
    *("quorum.required", "quorum.instances", "humanTask.quorum.required", "humanTask.quorum.instances"),
}
"""Keys that a changed quorum says better."""


class Difference(Shown):
    field: str
    """A key's path, or a quorum, as in `requires quorum`."""
    before: str | None
    after: str | None


class Change(Shown):
    change: Literal["added", "removed", "changed"]
    kind: str
    """definition, binding, compound, group, milestone, step, goal, capability, worker or gate."""
    name: str
    node: str | None
    """Its id in the two versions' graphs."""
    differences: list[Difference] = []


class Diff(Shown):
    old_name: str | None
    old_version: str | None
    new_name: str | None
    new_version: str | None
    changes: list[Change]


class _Version:
    def __init__(self, plan: Plan) -> None:
        self.parts: dict[tuple[str, str], Model | None] = {("definition", ""): plan.definition}
        for section, kind in _SECTIONS.items():
            for part in getattr(plan.spec, section):
                self.parts[kind, part.action_type if kind == "gate" else part.name] = part
        for node in plan.ordered:
            self.parts.setdefault((node.kind if node.name else "definition", node.name), None)
            for _, step in models_in(node.binding or plan.spec) if node.program else ():
                if node.program and isinstance(step, Step) and step.step:
                    self.parts["step", node.program.steps[step.step].item_name(node.name)] = step
        self.nodes = {(node.kind, node.id.removeprefix("gate:")): node for node in graph_of(plan).nodes}
        self.queue = [node.name for node in plan.ordered if node.lane is not None]

    def quorums(self, part: tuple[str, str]) -> dict[str, str]:
        meters = self.nodes[part].meters if part in self.nodes else []
        return {"quorum" if m.kind in (part[0], "quorum") else f"{m.kind} quorum": m.label for m in meters}


def diff(old: Plan | None, new: Plan | None) -> Diff:
    """A side is None where the whole definition was added or removed."""
    if old and new:
        changes = _changes(old, new)
    else:
        name = next(plan.name for plan in (old, new) if plan)
        changes = [Change(change="added" if new else "removed", kind="definition", name=name, node=None)]
    return Diff(
        old_name=old.name if old else None,
        old_version=old.version if old else None,
        new_name=new.name if new else None,
        new_version=new.version if new else None,
        changes=changes,
    )


def _changes(old: Plan, new: Plan) -> list[Change]:
    before, after = _Version(old), _Version(new)
    changes = []
    for part in before.parts | after.parts:
        was, now = before.quorums(part), after.quorums(part)
        differences = [
            Difference(field=field, before=was.get(field), after=now.get(field))
            for field in was | now
            if was.get(field) != now.get(field)
        ]
        shown = after.nodes.get(part) or before.nodes.get(part)
        change = Change(
            change="changed", kind=part[0], name=part[1] or new.name, node=shown.id if shown else None
        )
        change.differences = differences
        if part not in before.parts or part not in after.parts:
            change.change = "added" if part in after.parts else "removed"
        else:
            keys = _compare(before.parts[part], after.parts[part], "")
            differences += [key for key in keys if was == now or key.field not in _THRESHOLDS]
            differences += _reordering(before, after) if part[0] == "definition" else []
        if differences or change.change != "changed":
            changes.append(change)
    return changes


def diff_lines(found: Diff) -> Iterator[str]:
    """Lines hold users' text as it is, so escape each one for a terminal."""
    if not found.changes:
        yield "no changes"
    for change in found.changes:
        yield f"{change.change} {change.kind} {change.name}"
        for part in change.differences:
            both = (part.before or "(none)", part.after or "(none)")
            shown = " -> ".join(both) if change.change == "changed" else part.before or part.after
            yield f"    {part.field}: {shown}"


def _reordering(before: _Version, after: _Version) -> list[Difference]:
    """The order of bindings matters only where they run one at a time."""
    shared = set(before.queue) & set(after.queue)
    was, now = (", ".join(name for name in side.queue if name in shared) for side in (before, after))
    return [Difference(field="sequential order", before=was, after=now)] if was != now else []


def _compare(old: Any, new: Any, path: str) -> Iterator[Difference]:
    """Leaves out the parts that are compared under their own names."""
    prefix = path and path + "."
    if path and any(isinstance(side, Step) and side.step for side in (old, new)):
        if not (old and new and old.step == new.step):
            yield Difference(field=path, before=_text(old), after=_text(new))
    elif isinstance(old, Model) and isinstance(new, Model):
        for name, keys in spellings(type(old)).items():
            if not (path == "spec" and name in _SECTIONS):
                yield from _compare(getattr(old, name), getattr(new, name), prefix + keys[0])
    elif isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        for key in old:
            yield from _compare(old[key], new[key], prefix + key)
    elif _are_like_lists(old, new):
        for index, pair in enumerate(zip_longest(old, new)):
            yield from _compare(*pair, f"{path}[{index}]")
    elif not values.same(_plain(old), _plain(new)):
        yield Difference(field=path, before=_text(old), after=_text(new))


def _are_like_lists(old: Any, new: Any) -> bool:
    are_lists = isinstance(old, list) and isinstance(new, list)
    return are_lists and len(old) == len(new) and any(isinstance(member, Model) for member in old)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(member) for member in value]
    if isinstance(value, Step) and value.step:
        return value.step
    if isinstance(value, Model):
        given = value.model_dump(exclude_defaults=True)
        fields = spellings(type(value)).items()
        return {
            keys[0]: _plain(getattr(value, name))
            for name, keys in fields
            if keys[0] in given or name in given
        }
    return value


def _text(value: Any) -> str | None:
    return None if value is None else values.as_text(_plain(value))
