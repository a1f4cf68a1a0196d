"""The case as a whole: what it runs, how it is keyed and how it ends."""

from collections.abc import Iterator

from quorumbus.definition.model import Goal, GoalSet, Spec
from quorumbus.definition.problems import KeyPath, Problem, repeats, suggest
from quorumbus.definition.validation.bindings import check_event
from quorumbus.definition.validation.common import above_zero, entries, exactly_one, no_effect

_SPEC = ("spec",)


def check(spec: Spec) -> Iterator[Problem]:
    yield from above_zero(_SPEC, spec, "timeout", "retention")
    if spec.cancel_on:
        yield from check_event((*_SPEC, "cancelOn"), spec.cancel_on)
        yield from no_effect((*_SPEC, "cancelOn"), spec.cancel_on, "on an event that ends the case", "as_")
    elif not any(binding.on.cloud_event for binding in spec.bindings):
        yield from no_effect(_SPEC, spec, "without a `cloudEvent` trigger or `cancelOn`", "correlate")
    if spec.vars and spec.steps is None and all(binding.steps is None for binding in spec.bindings):
        fix = "seed the context with `semanticData` instead"
        yield from no_effect(_SPEC, spec, "without steps", "vars", fix=fix)
    if not (spec.steps or spec.bindings or spec.completion):
        yield Problem(_SPEC, "the definition has nothing to run", "add `bindings` or `steps`")
    yield from _goals(spec) if spec.steps is None else _scenario(spec)


def _scenario(spec: Spec) -> Iterator[Problem]:
    for key in ("bindings", "compounds", "milestones", "goals", "completion"):
        if getattr(spec, key):
            fix = "move the steps into a binding, as its `steps`"
            yield Problem((*_SPEC, key), f"`{key}` cannot stand beside top-level `steps`", fix)
    if spec.planning_strategy == "sequential":
        yield from no_effect(_SPEC, spec, "on steps, which run in order", "planning_strategy")


def _goals(spec: Spec) -> Iterator[Problem]:
    declared = [(path, goal.name) for path, goal in entries((*_SPEC, "goals"), spec.goals)]
    yield from repeats(declared, "the goal", "rename one")
    goals = {goal.name: goal for goal in spec.goals}
    used: set[str] = set()
    if completion := spec.completion:
        path = (*_SPEC, "completion")
        if not (completion.success or completion.failure or completion.done_when):
            yield Problem(path, "`completion` is empty", "add `success`, `failure` or `doneWhen`")
        for side, goal_set in (("success", completion.success), ("failure", completion.failure)):
            if goal_set:
                yield from _goal_set((*path, side), goal_set, side, goals, used)
    for place, name in declared:
        if name not in used:
            fix = f"add it, as in `completion: {{{goals[name].kind or 'success'}: {{anyOf: [{name}]}}}}`"
            yield Problem(place, f"the goal `{name}` has no effect, as `completion` does not name it", fix)


def _goal_set(
    path: KeyPath, goal_set: GoalSet, side: str, goals: dict[str, Goal], used: set[str]
) -> Iterator[Problem]:
    yield from exactly_one(path, goal_set, "this set of goals", "all_of", "any_of")
    members = [*entries((*path, "allOf"), goal_set.all_of), *entries((*path, "anyOf"), goal_set.any_of)]
    for place, member in members:
        if isinstance(member, GoalSet):
            yield from _goal_set(place, member, side, goals, used)
        elif member not in goals:
            yield Problem(place, f"unknown goal `{member}`", suggest(member, goals))
        else:
            used.add(member)
            if (kind := goals[member].kind) not in (None, side):
                cause = f"`{member}` is a {kind} goal, but `{side}` names it"
                yield Problem(place, cause, f"move it to `{kind}`, or change its `kind`")
