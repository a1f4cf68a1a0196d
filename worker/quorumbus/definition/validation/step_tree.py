"""Where each step stands: what runs before it, and what the steps around it bind and hold."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from quorumbus.definition.problems import KeyPath
from quorumbus.definition.step_model import Step


@dataclass(frozen=True, slots=True)
class Scope:
    variables: frozenset[str] = frozenset()
    """Those of `each`, `error`, `match`, `signal` and `channel` that are bound."""
    elements: tuple[str, ...] = ()
    """What may follow `each.`."""
    held: tuple[str, ...] = ()
    """The semaphores that the steps around hold."""
    has_deadline: bool = False

    def binding(self, variable: str) -> Scope:
        return replace(self, variables=self.variables | {variable})

    def each(self, name: str) -> Scope:
        return replace(self.binding("each"), elements=(*self.elements, name))


@dataclass(eq=False, slots=True)
class Placed:
    """A step with the scopes that its decorators open, outermost first."""

    path: KeyPath
    step: Step
    parent: Placed | None
    after: list[Placed]
    """Steps beside it that end before it starts."""
    outer: Scope
    each_pass: Scope
    body: Scope
    children: list[Placed] = field(default_factory=list)

    @property
    def semaphore(self) -> str | None:
        return self.step.semaphore.name if self.step.semaphore else self.step.mutex

    @property
    def handles_error(self) -> bool:
        return self.path[-2] == "on-error"

    def __str__(self) -> str:
        return f"`{self.step.step}`" if self.step.step else "this step"


def walk(
    path: KeyPath,
    steps: list[Step],
    scope: Scope,
    parent: Placed | None = None,
    after: list[Placed] | None = None,
) -> Iterator[Placed]:
    """Every step of a list, outer ones first."""
    for index, step in enumerate(steps):
        each_pass = scope.each(step.for_each.as_) if step.for_each else scope
        placed = Placed((*path, index), step, parent, after or [], scope, each_pass, each_pass)
        if step.timeout:
            placed.body = replace(placed.body, has_deadline=True)
        if step.wait:
            placed.body = placed.body.binding("signal")
        if placed.semaphore:
            placed.body = replace(placed.body, held=(*placed.body.held, placed.semaphore))
        if parent:
            parent.children.append(placed)
        yield placed
        for keys, inner, inner_scope in _lists(placed):
            if inner:
                earlier = placed.children[-1:] if keys in (("catch",), ("finally",)) else []
                yield from walk((*placed.path, *keys), inner, inner_scope, placed, earlier)
        if path[-1] != "parallel":
            after = [placed]


def _lists(placed: Placed) -> Iterator[tuple[KeyPath, list[Step] | None, Scope]]:
    step, body = placed.step, placed.body
    yield ("block",), step.block, body
    yield ("parallel",), step.parallel, body
    yield ("then",), step.then, body
    yield ("else",), step.else_, body
    yield ("try",), step.try_, body
    if step.catch:
        yield ("catch",), step.catch, body.binding("error")
    yield ("finally",), step.finally_, body
    for index, case in enumerate(step.cases or ()):
        yield ("cases", index, "steps"), case.steps, body.binding("match")
        yield ("cases", index, "default"), case.default, body.binding("match")
    for index, branch in enumerate(step.select or ()):
        bound = body.binding("channel" if branch.subscribe else "signal") if branch.after is None else body
        yield ("select", index, "steps"), branch.steps, bound
    if step.on_error:
        yield ("on-error",), step.on_error, placed.each_pass.binding("error")
