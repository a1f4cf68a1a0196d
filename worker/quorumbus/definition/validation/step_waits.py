"""Waits that can never end: barriers and quorums in a cycle, silent channels, locks taken twice."""

from collections.abc import Iterator
from typing import Literal

from quorumbus.definition.problems import KeyPath, Problem, listing, suggest
from quorumbus.definition.structure import cycles, spell_cycle
from quorumbus.definition.validation.common import above_zero, known_once, threshold
from quorumbus.definition.validation.step_tree import Placed

_Moment = tuple[Literal["start", "body-end", "end"], Placed]
"""A step's `on-error` runs between the end of its body and its own."""


def check(tree: list[Placed], named: dict[str, Placed]) -> Iterator[Problem]:
    for placed in tree:
        yield from _members(placed, named)
    yield from _channels(tree)
    yield from _semaphores(tree)
    if any(placed.step.barrier or placed.step.quorum for placed in tree):
        for cycle in cycles(_order(tree, named)):
            yield _endless_wait(cycle)


def _awaited(placed: Placed) -> tuple[KeyPath, list[str]]:
    if barrier := placed.step.barrier:
        return (*placed.path, "barrier", "await"), barrier.await_
    return (*placed.path, "quorum", "of"), placed.step.quorum.of if placed.step.quorum else []


def _members(placed: Placed, named: dict[str, Placed]) -> Iterator[Problem]:
    if (wait := placed.step.barrier or placed.step.quorum) is None:
        return
    path, names = _awaited(placed)
    yield from known_once(path, names, named, "step")
    yield from above_zero(path[:-1], wait, "timeout")
    if quorum := placed.step.quorum:
        yield from known_once((*path[:-1], "mandatory"), quorum.mandatory, dict.fromkeys(names), "member")
        yield from threshold((*path[:-1], "required"), quorum.required, len(quorum.of))


def _order(tree: list[Placed], named: dict[str, Placed]) -> dict[_Moment, list[_Moment]]:
    """For each moment, those that must come before it."""
    before: dict[_Moment, list[_Moment]] = {}
    for placed in tree:
        start: list[_Moment] = [("end", earlier) for earlier in placed.after]
        if placed.parent:
            start.append(("body-end" if placed.handles_error else "start", placed.parent))
        body = [child for child in placed.children if not child.handles_error]
        body += [named[name] for name in _awaited(placed)[1] if name in named]
        handlers = [child for child in placed.children if child.handles_error]
        before["start", placed] = start
        before["body-end", placed] = [("start", placed), *(("end", step) for step in body)]
        before["end", placed] = [("body-end", placed), *(("end", step) for step in handlers)]
    return before


def _endless_wait(cycle: list[_Moment]) -> Problem:
    """The tree alone has no cycle, so each one holds a wait of a barrier or a quorum."""
    waits = [
        (waiter, target)
        for (moment, waiter), (needed, target) in zip(cycle, [*cycle[1:], cycle[0]], strict=True)
        if (moment, needed) == ("body-end", "end") and target.step.step in _awaited(waiter)[1]
    ]
    waiter, target = waits[0]
    if len(waits) > 1:
        names = [step.step.step for wait in waits for step in wait if step.step.step]
        what = f"in a cycle: {spell_cycle(list(dict.fromkeys(names)))}"
    elif target is waiter:
        what = "for itself"
    elif _is_inside(waiter, target):
        what = f"for {target}, a step around it"
    elif _is_inside(target, waiter):
        what = f"for {target}, a step inside it"
    else:
        what = f"for {target}, a later step that starts only after it"
    fix = "wait only for earlier steps, or for other branches of a `parallel`"
    return Problem(_awaited(waiter)[0], f"{waiter} can never end, as it waits {what}", fix)


def _is_inside(inner: Placed, outer: Placed) -> bool:
    return inner.path[: len(outer.path)] == outer.path


def _channels(tree: list[Placed]) -> Iterator[Problem]:
    """Signals can come from outside; messages cannot."""
    published = dict.fromkeys(placed.step.publish.channel for placed in tree if placed.step.publish)
    for placed in tree:
        branches = placed.step.select or []
        silent = [b.subscribe for b in branches if b.subscribe and b.subscribe not in published]
        if silent and len(silent) == len(branches) and not placed.body.has_deadline:
            cause = f"{placed} can never end, as no step publishes to {listing(silent, 'or')}"
            fix = suggest(silent[0], published) if published else "add a `publish`, or an `after` branch"
            yield Problem((*placed.path, "select"), cause, fix)


def _semaphores(tree: list[Placed]) -> Iterator[Problem]:
    permits: dict[str, int] = {}
    for placed in tree:
        step = placed.step
        stated = step.semaphore.permits if step.semaphore else 1
        if (name := placed.semaphore) and stated and permits.setdefault(name, stated) != stated:
            cause = f"`{name}` has {stated} `permits` here, and {permits[name]} at an earlier step"
            path = (*placed.path, "semaphore" if step.semaphore else "mutex")
            yield Problem(path, cause, "state the number once; a mutex has 1")
    for placed in tree:
        if (name := placed.semaphore) and placed.outer.held.count(name) >= permits.get(name, 1):
            cause = f"{placed} can never take `{name}`, as the steps around it hold every permit"
            path = (*placed.path, "semaphore" if placed.step.semaphore else "mutex")
            yield Problem(path, cause, "take it once, or use another name")
