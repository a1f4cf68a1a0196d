"""Bindings as they are written: a trigger, guards and a target."""

from typing import Annotated, Any, Literal

from pydantic import Field

from quorumbus import limits
from quorumbus.definition.fields import (
    Count,
    Described,
    Duration,
    Jq,
    Model,
    Name,
    OnThreshold,
    Participation,
    RetryField,
    Text,
    Upper,
    Version,
    shorthand,
)
from quorumbus.definition.step_model import Step

DEADLINE_ENFORCER = "deadline-enforcer"


class OnEvent(Model):
    type: Text
    source: Text | None = None
    subject: Text | None = None
    filter: Jq | None = None
    """jq over the whole event."""
    as_: Text | None = Field(None, alias="as")
    """The context key for the event's data; its type by default."""
    correlate: Jq | None = None


OnEventField = Annotated[OnEvent, shorthand("type", str)]


class OnScope(Model):
    pass


class OnChange(Model):
    filter: Jq | None = None


class Schedule(Model):
    cron: Text | None = None
    timezone: Text | None = None
    every: Duration | None = None
    at: Jq | None = None


class Trigger(Model):
    """Exactly one of its keys."""

    cloud_event: OnEventField | None = None
    scope_activated: OnScope | None = None
    context_change: OnChange | None = None
    schedule: Schedule | None = None


class Requires(Model):
    bindings: list[Name] = Field(min_length=1)
    at_least: Count | None = None
    """All by default."""
    mandatory: list[Name] = []
    agree_on: Jq | None = None
    on_threshold_reached: OnThreshold = "KEEP"
    timeout: Duration | None = None
    """From the trigger's firing to the binding's start."""


class ForEach(Model):
    in_: Jq = Field(alias="in")
    at_least: Count | Annotated[str, Field(pattern=r"^(100|[1-9]?\d(\.\d+)?)%$")] | None = None
    """A number or a share; all by default."""
    agree_on: Jq | None = None
    on_threshold_reached: OnThreshold = "KEEP"


class SubCase(Model):
    name: Name
    namespace: Text | None = None
    version: Version | None = None
    input_mapping: Jq | None = None
    output_mapping: Jq | None = None
    wait_for_completion: bool = True
    max_recursion_depth: int = Field(10, ge=0, le=limits.RECURSION_DEPTH)
    """How often the child's definition may already stand among its ancestors."""
    group_id: Name | None = None
    total_in_group: Count | None = None
    required_count: Count | None = None
    on_threshold_reached: OnThreshold | None = None


class VoteQuorum(Model):
    instances: Count
    required: Count
    on_threshold_reached: OnThreshold = "KEEP"
    allow_same_assignee: bool = False


class Electorate(Described):
    """Who votes, and for how long. Candidates are a list, or jq over the context."""

    candidate_users: list[Text] | Jq | None = None
    candidate_groups: list[Text] | Jq | None = None
    exclude_users: list[Text] | Jq | None = None
    expires_in: Duration | None = None
    quorum: VoteQuorum | None = None


class HumanTask(Electorate):
    title: Text | None = None
    title_expression: Jq | None = None
    expires_in_expression: Jq | None = None
    input_mapping: Jq | None = None
    output_mapping: Jq | None = None
    outcomes: list[Text] = []
    scope: Text | None = None
    scope_expression: Jq | None = None
    types: list[Text] = []


class OutcomePolicy(Model):
    on_failure: Annotated[Literal["REROUTE", "FAULT"], Upper] = "REROUTE"
    max_reroute_attempts: Count = 3
    """Attempts in all."""
    on_decline: Annotated[Literal["REROUTE", "FAULT"], Upper] | None = None
    on_expired: Annotated[Literal["REROUTE", "FAULT"], Upper] | None = None


MergeStrategy = Annotated[Literal["LAST_WRITER_WINS", "FIRST_WRITER_WINS", "FAIL", "DEEP_MERGE"], Upper]


class Binding(Described):
    name: Name
    on: Trigger
    when: Jq | None = None
    requires: Requires | None = None

    capability: Name | None = None
    steps: list[Step] | None = None
    sub_case: SubCase | None = None
    human_task: HumanTask | None = None

    for_each: ForEach | None = None
    repeatable: bool | None = None
    """By default true only for `cron` and `every` bindings that no quorum names."""
    participation: Participation | None = None
    input_projection_override: Jq | None = None
    context_write: dict[str, Any] | None = None
    conflict_resolver_strategy: MergeStrategy = "LAST_WRITER_WINS"
    succeed_when: Jq | None = None
    retry: RetryField | None = None
    timeout: Duration | None = None
    """Covers all attempts."""
    outcome_policy: OutcomePolicy | None = None
