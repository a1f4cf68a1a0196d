"""Trees of steps: each step's shape here, its variables and its waits in their own modules."""

from collections.abc import Iterator

from quorumbus import times
from quorumbus.definition.binding_model import DEADLINE_ENFORCER
from quorumbus.definition.model import Spec
from quorumbus.definition.problems import KeyPath, Problem, repeats
from quorumbus.definition.step_model import MatchCase, Step
from quorumbus.definition.structure import given
from quorumbus.definition.validation import step_variables, step_waits
from quorumbus.definition.validation.common import above_zero, at_most_one, entries, exactly_one, no_effect
from quorumbus.definition.validation.step_tree import Placed, Scope, walk

_KINDS = ("action", "block", "parallel", "if_", "fail", "match", "try_", "select", "barrier", "quorum")
_PARTS = {"action": ("data",), "if_": ("then", "else_"), "match": ("cases",), "try_": ("catch", "finally_")}


def check(spec: Spec) -> Iterator[Problem]:
    yield from _tree(("spec", "steps"), spec.steps, Scope(has_deadline=bool(spec.timeout)), spec)
    for path, binding in entries(("spec", "bindings"), spec.bindings):
        scope = Scope(has_deadline=bool(spec.timeout or binding.timeout))
        yield from _tree(
            (*path, "steps"), binding.steps, scope.each("item") if binding.for_each else scope, spec
        )


def _tree(path: KeyPath, steps: list[Step] | None, scope: Scope, spec: Spec) -> Iterator[Problem]:
    if not steps:
        return
    tree = list(walk(path, steps, scope))
    names = [((*placed.path, "step"), placed.step.step) for placed in tree if placed.step.step]
    yield from repeats(names, "the step name", "rename one")
    named = {placed.step.step: placed for placed in tree if placed.step.step}
    for placed in tree:
        yield from _kind(placed.path, placed.step)
        yield from _decorators(placed)
        yield from step_variables.check(placed, named, spec.vars)
    yield from step_waits.check(tree, named)


def _kind(path: KeyPath, step: Step) -> Iterator[Problem]:
    if given(step, *_KINDS, "wait", "delay", "signal", "publish"):
        yield from at_most_one(path, step, *_KINDS)
    else:
        yield from exactly_one(path, step, "a step with no kind", *_KINDS)
    for kind, parts in _PARTS.items():
        if getattr(step, kind) is None:
            yield from no_effect(path, step, f"without `{kind.rstrip('_')}`", *parts)
    if step.if_ is not None and not given(step, "then", "else_"):
        yield Problem((*path, "if"), "`if` has no branch", "add `then`, or use `when` to guard this step")
    if step.match is not None and not step.cases:
        yield Problem((*path, "match"), "`match` has no `cases`", "add them")
    if step.action == DEADLINE_ENFORCER:
        yield Problem(
            (*path, "action"), f"`{DEADLINE_ENFORCER}` is for bindings", "give the step a `timeout`"
        )
    for place, case in entries((*path, "cases"), step.cases):
        yield from _case(place, case, is_last=place[-1] == len(step.cases or ()) - 1)
    for place, branch in entries((*path, "select"), step.select):
        yield from exactly_one(place, branch, "this branch of `select`", "subscribe", "wait", "after")
        yield from _signal_name(place, branch.wait, "after")


def _case(path: KeyPath, case: MatchCase, is_last: bool) -> Iterator[Problem]:
    yield from exactly_one(path, case, "this case", "steps", "default")
    if case.default is not None:
        yield from no_effect(path, case, "beside `default`", "pattern", "guard")
        if not is_last:
            yield Problem(path, "the cases after `default` can never fit", "move `default` to the end")
    elif not given(case, "pattern", "guard"):
        yield Problem(path, "this case has no `pattern` or `guard`", "add one, or write `default: [...]`")
    elif case.pattern == []:
        yield Problem((*path, "pattern"), "nothing fits an empty list of patterns", "list the values")


def _decorators(placed: Placed) -> Iterator[Problem]:
    path, step = placed.path, placed.step
    yield from at_most_one(path, step, "semaphore", "mutex")
    yield from above_zero(path, step, "timeout")
    yield from _signal_name(path, step.wait, "delay")
    if step.loop and not given(step.loop, "count", "until"):
        yield Problem((*path, "loop"), "`loop` has no end", "add `count` or `until`")
    if step.for_each and (step.for_each.as_ == "index" or "." in step.for_each.as_):
        cause = f"`${{each.{step.for_each.as_}}}` already means something else"
        yield Problem((*path, "forEach", "as"), cause, "choose a name without dots, other than `index`")


def _signal_name(path: KeyPath, signal: str | None, meant: str) -> Iterator[Problem]:
    try:
        times.parse_duration(signal)
    except ValueError:
        return
    yield Problem((*path, "wait"), f"`wait` takes a signal, not the duration `{signal}`", f"use `{meant}`")
