"""A written step in a few words, and the lists of steps inside it."""

from collections.abc import Iterator
from typing import NamedTuple

from quorumbus.definition.step_model import Step
from quorumbus.values import as_text


class Branch(NamedTuple):
    label: str | None
    steps: list[Step]
    follows: bool = False
    """It comes after the branches before it, and not beside them."""
    always: bool = True


def kind_of(step: Step) -> tuple[str, str | None]:
    """Its kind, and what that kind is given."""
    kinds: dict[str, object] = {"action": step.action, "if": step.if_, "fail": step.fail}
    for kind, given in kinds.items():
        if given is not None:
            return kind, as_text(given)
    if step.cases is not None:
        return "match", as_text(step.match)
    kinds = {"parallel": step.parallel, "try": step.try_, "select": step.select}
    kinds |= {"barrier": step.barrier, "quorum": step.quorum}
    return next((kind for kind, given in kinds.items() if given is not None), "block"), None


def branches(step: Step) -> Iterator[Branch]:
    if (body := step.block or step.try_) is not None:
        yield Branch(None, body)
    for branch in step.parallel or ():
        yield Branch(None, [branch])
    if step.if_ is not None:
        yield from (Branch("then", step.then or []), Branch("else", step.else_ or []))
    for case in step.cases or ():
        tests = [as_text(case.pattern)] * (case.pattern is not None) + [f"if {case.guard}"] * bool(case.guard)
        yield Branch(" ".join(tests) or "default", case.default or case.steps or [])
    for ready in step.select or ():
        label = f"after {ready.after}" if ready.after else f"on {ready.wait or ready.subscribe}"
        yield Branch(label, ready.steps)
    for label, steps in (("catch", step.catch), ("finally", step.finally_), ("on-error", step.on_error)):
        if steps:
            yield Branch(label, steps, follows=True, always=label == "finally")


def decorators(step: Step) -> list[str]:
    permit = step.semaphore.name if step.semaphore else step.mutex
    given = {
        "when": step.when,
        "for each of": step.for_each and as_text(step.for_each.in_),
        "loop": step.loop and (step.loop.count or f"until {step.loop.until}"),
        "timeout": step.timeout,
        "wait for": step.wait,
        "attempts": step.retry and step.retry.max,
        "holding": permit,
        "delay": step.delay,
    }
    return [f"{word} {value}" for word, value in given.items() if value]
