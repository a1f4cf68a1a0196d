"""Steps as they are written."""
# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from __future__ import annotations

from typing import Annotated, Any

from pydantic import Field, model_validator

from quorumbus.definition.fields import (
    Accepts,
    Condition,
    Count,
    Described,
    Jq,
    Model,
    Name,
    OnThreshold,
    OptionalDuration,
    OptionalRetry,
    Template,
    Text,
    default,
    shorthand,
)


class Barrier(Model):
    await_: Annotated[list[Name], Field(alias="await", min_length=1)]
    """Named steps that must end, however."""
    timeout: OptionalDuration = default()


class StepQuorum(Model):
    of: list[Name] = Field(min_length=1)
    """The members: named steps."""
    required: Count | None = None
    """All by default."""
    mandatory: list[Name] = []
    """Members that must be among those completed."""
    agree_on: Jq | None = None
    """jq over a member's output. Only equal answers count together."""
    on_threshold_reached: OnThreshold = "KEEP"
    """CANCEL stops the members that are still open."""
    timeout: OptionalDuration = default()


class StepForEach(Model):
    in_: Annotated[Template, Field(alias="in")]
    """A list, or one reference to a list."""
    as_: Annotated[Name, Field(alias="as")] = "item"
    """The element is ${each.AS}."""
    parallel: bool = False
    """Runs all the elements at once."""


class Loop(Model):
    count: Count | None = None
    """Passes; with `until`, the most."""
    until: Condition | None = None
    """A condition, tested after each pass."""


class Semaphore(Model):
    name: Name
    permits: Count | None = None
    """What another use of this name says, else 1."""


class Publish(Model):
    channel: Name
    data: Template = None
    """The step's output by default."""


class MatchCase(Model):
    pattern: Template = None
    """A scalar is equality, a list any-of, a map a subset."""
    guard: Condition | None = None
    """A condition that must hold too."""
    steps: list[Step] | None = None
    default: list[Step] | None = None
    """Steps for when no case fits."""

    @model_validator(mode="before")
    @classmethod
    def _null_is_a_pattern(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("pattern", ...) is None:
            return value | {"pattern": [None]}
        return value


class SelectBranch(Model):
    subscribe: Name | None = None
    """Ready when this channel holds a message."""
    wait: Name | None = None
    """Ready once this signal has fired."""
    after: OptionalDuration = default()
    """Ready after this time."""
    steps: list[Step] = []


class Step(Described):
    """One kind (`action` to `quorum`) and any decorators (`when` to `publish`)."""

    step: Name | None = None
    """A name, which makes the step a plan item."""

    action: Name | None = None
    """Kind: calls this capability."""
    data: Template = None
    """The action's input."""
    block: list[Step] | None = None
    """Kind: runs steps in order, until one fails."""
    parallel: list[Step] | None = None
    """Kind: runs steps at once, and waits for all."""
    if_: Annotated[Condition | None, Field(alias="if")] = None
    """Kind: runs `then` if this condition holds, and `else` if not."""
    then: list[Step] | None = None
    else_: Annotated[list[Step] | None, Field(alias="else")] = None
    fail: Text | None = None
    """Kind: fails with this message."""
    match: Template = None
    """Kind: runs the first of `cases` that fits this value."""
    cases: list[MatchCase] | None = None
    try_: Annotated[list[Step] | None, Field(alias="try")] = None
    """Kind: runs steps, with `catch` and `finally`."""
    catch: list[Step] | None = None
    """Runs on a failure, and replaces it."""
    finally_: Annotated[list[Step] | None, Field(alias="finally")] = None
    """Runs after success or failure."""
    select: list[SelectBranch] | None = Field(default=None, min_length=1)
    """Kind: runs the first branch that is ready."""
    barrier: Barrier | None = None
    """Kind: waits until named steps have ended."""
    quorum: StepQuorum | None = None
    """Kind: waits until enough named steps have completed."""

    when: Condition | None = None
    """A condition. If it does not hold, the step is SKIPPED."""
    for_each: StepForEach | None = None
    """Runs the step once for each element of a list."""
    loop: Accepts[Annotated[Loop, shorthand("count", int)] | None, int] = default()
    """A number of passes, or `count` and `until`."""
    on_error: Annotated[list[Step] | None, Field(alias="on-error")] = None
    """Runs if the step fails, and replaces the failure."""
    timeout: OptionalDuration = default()
    """Covers the step's waits and all its attempts."""
    wait: Name | None = None
    """A signal to wait for first."""
    retry: OptionalRetry = default()
    """Attempts in all, or a policy."""
    semaphore: Accepts[Annotated[Semaphore, shorthand("name", str)] | None, str] = default()
    """Holds a permit while the step runs."""
    mutex: Name | None = None
    """A semaphore with one permit."""
    delay: OptionalDuration = default()
    """A pause before the step runs."""
    signal: Name | None = None
    """Fired on success, with the step's output."""
    publish: Publish | None = None
    """A message to send on success."""
