"""Steps as they are written."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import Field, model_validator

from quorumbus.definition.fields import (
    Condition,
    Count,
    Described,
    Duration,
    Jq,
    Model,
    Name,
    OnThreshold,
    RetryField,
    Template,
    Text,
    shorthand,
)


class Barrier(Model):
    await_: list[Name] = Field(alias="await", min_length=1)
    timeout: Duration | None = None


class StepQuorum(Model):
    of: list[Name] = Field(min_length=1)
    required: Count | None = None
    """All by default."""
    mandatory: list[Name] = []
    agree_on: Jq | None = None
    on_threshold_reached: OnThreshold = "KEEP"
    timeout: Duration | None = None


class StepForEach(Model):
    in_: Template = Field(alias="in")
    as_: Name = Field("item", alias="as")
    parallel: bool = False


class Loop(Model):
    count: Count | None = None
    until: Condition | None = None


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
    guard: Condition | None = None
    steps: list[Step] | None = None
    default: list[Step] | None = None

    @model_validator(mode="before")
    @classmethod
    def _null_is_a_pattern(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("pattern", ...) is None:
            return value | {"pattern": [None]}
        return value


class SelectBranch(Model):
    subscribe: Name | None = None
    wait: Name | None = None
    after: Duration | None = None
    steps: list[Step] = []


class Step(Described):
    """One kind (`action` to `quorum`) and any decorators (`when` to `publish`)."""

    step: Name | None = None
    """A name, which makes the step a plan item."""

    action: Name | None = None
    data: Template = None
    block: list[Step] | None = None
    parallel: list[Step] | None = None
    if_: Condition | None = Field(None, alias="if")
    then: list[Step] | None = None
    else_: list[Step] | None = Field(None, alias="else")
    fail: Text | None = None
    match: Template = None
    cases: list[MatchCase] | None = None
    try_: list[Step] | None = Field(None, alias="try")
    catch: list[Step] | None = None
    finally_: list[Step] | None = Field(None, alias="finally")
    select: list[SelectBranch] | None = Field(None, min_length=1)
    barrier: Barrier | None = None
    quorum: StepQuorum | None = None

    when: Condition | None = None
    for_each: StepForEach | None = None
    loop: Annotated[Loop, shorthand("count", int)] | None = None
    on_error: list[Step] | None = Field(None, alias="on-error")
    timeout: Duration | None = None
    wait: Name | None = None
    retry: RetryField | None = None
    semaphore: Annotated[Semaphore, shorthand("name", str)] | None = None
    mutex: Name | None = None
    delay: Duration | None = None
    signal: Name | None = None
    publish: Publish | None = None
