"""Every ${...} in a step must be well formed, and able to lead somewhere."""

from collections.abc import Collection, Iterator

from quorumbus.definition.problems import KeyPath, Problem, suggest
from quorumbus.definition.templates import ConditionTemplate, Reference, ValueTemplate, drill
from quorumbus.definition.validation.step_tree import Placed, Scope
from quorumbus.values import Json, JsonObject

_BOUND_BY = {
    "each": "inside a `forEach`",
    "error": "inside a `catch` or an `on-error`",
    "match": "inside the `cases` of a `match`",
    "signal": "inside a step or a `select` branch with `wait`",
    "channel": "inside a `select` branch with `subscribe`",
}
_CONDITIONS = ("when", "until", "if", "guard")


def check(placed: Placed, steps: Collection[str], variables: JsonObject) -> Iterator[Problem]:
    if placed.step.for_each and not _can_be_list(placed.step.for_each.in_):
        fix = "give a list, or one reference, as in ${params.x}"
        yield Problem((*placed.path, "forEach", "in"), "`in` can never be a list", fix)
    for keys, source, scope in _templates(placed):
        if source is None:
            continue
        path = (*placed.path, *keys)
        try:
            template = ConditionTemplate(source) if keys[-1] in _CONDITIONS else ValueTemplate(source)
        except ValueError as error:
            yield Problem(path, f"`{keys[-1]}`: {error}")
            continue
        for reference in template.references:
            if fault := _fault(reference, scope, steps, variables):
                yield Problem(path, f"${{{'.'.join(reference.path)}}} {fault[0]}", fault[1])


def _can_be_list(source: Json) -> bool:
    if isinstance(source, str):
        return source.startswith("${") and source.endswith("}") and source.count("${") == 1
    return isinstance(source, list)


def _templates(placed: Placed) -> Iterator[tuple[KeyPath, Json, Scope]]:
    step, body = placed.step, placed.body
    yield ("when",), step.when, placed.outer
    yield ("forEach", "in"), step.for_each and step.for_each.in_, placed.outer
    yield ("loop", "until"), step.loop and step.loop.until, placed.each_pass
    yield ("data",), step.data, body
    yield ("if",), step.if_, body
    yield ("fail",), step.fail, body
    yield ("match",), step.match, body
    yield ("publish", "data"), step.publish and step.publish.data, body
    for index, case in enumerate(step.cases or ()):
        yield ("cases", index, "pattern"), case.pattern, body.binding("match")
        yield ("cases", index, "guard"), case.guard, body.binding("match")


def _fault(
    reference: Reference, scope: Scope, steps: Collection[str], variables: JsonObject
) -> tuple[str, str] | None:
    root, rest = reference.path[0], reference.path[1:]
    if root == "result" and not any(".".join(rest[: end + 1]) in steps for end in range(len(rest))):
        return "names no step", suggest(rest[0] if rest else "", steps)
    if reference.default is not None:
        return None
    if root == "var":
        try:
            drill(variables, rest)
        except LookupError:
            fix = "add it, or give a default with `:-`"
            return "is not in `vars`", suggest(rest[0], variables) if rest[0] not in variables else fix
    if root in _BOUND_BY and root not in scope.variables:
        return "has no value here", f"use it {_BOUND_BY[root]}, or give a default with `:-`"
    known = {"each": (*scope.elements, "index"), "error": ("message", "reason", "step"), "match": ("value",)}
    if rest and root in known and rest[0] not in known[root]:
        return "has no value here", suggest(rest[0], known[root])
    return None
