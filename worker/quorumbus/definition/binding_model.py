"""Bindings as they are written: a trigger, guards and a target."""
# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo

from quorumbus import limits
from quorumbus.definition.fields import (
    FROM_FILE,
    Accepts,
    Count,
    Described,
    Jq,
    JqTest,
    Model,
    Name,
    OnThreshold,
    OptionalDuration,
    OptionalRetry,
    Participation,
    Text,
    Upper,
    Version,
    default,
    shorthand,
)
from quorumbus.definition.step_model import Step

DEADLINE_ENFORCER = "deadline-enforcer"


class OnEvent(Model):
    type: Text
    """The CloudEvent type."""
    source: Text | None = None
    """Only events with exactly this source."""
    subject: Text | None = None
    """Only events with exactly this subject."""
    filter: JqTest | None = None
    """jq over the whole event."""
    as_: Annotated[Text | None, Field(alias="as")] = None
    """The context key for the event's data; its type by default."""
    correlate: Jq | None = None
    """jq over the event, giving its case's key, in place of the definition's."""


OnEventField = Annotated[OnEvent, shorthand("type", str)]


class OnScope(Model):
    pass


class OnChange(Model):
    filter: JqTest | None = None
    """jq over the context."""


class Schedule(Model):
    cron: Text | None = None
    """Five fields, or six with seconds first."""
    timezone: Text | None = None
    """An IANA name for `cron`; UTC by default."""
    every: OptionalDuration = default()
    """Counted from the case's start."""
    at: Jq | None = None
    """jq over the context, giving a timestamp. Armed once it is not null."""


def _may_be_bare(value: object, info: ValidationInfo) -> object:
    """In a file, `scopeActivated:` with nothing after it can only mean `{}`."""
    return {} if value is None and info.context == FROM_FILE else value


class Trigger(Model):
    """Exactly one of its keys."""

    cloud_event: Accepts[OnEventField | None, str] = default()
    """Fires on a matching event, which starts the case if need be."""
    scope_activated: Annotated[OnScope | None, BeforeValidator(_may_be_bare)] = None
    """Fires when the binding's compound starts, or else the case."""
    context_change: Annotated[OnChange | None, BeforeValidator(_may_be_bare)] = None
    """Fires when the case starts and whenever its context changes."""
    schedule: Schedule | None = None
    """Fires at a time: give `cron`, `every` or `at`."""


_TRIGGER_KEYS: dict[type, str] = {
    str: "cloudEvent",
    OnEvent: "cloudEvent",
    OnScope: "scopeActivated",
    OnChange: "contextChange",
    Schedule: "schedule",
}


def _trigger(value: object, info: ValidationInfo) -> object:
    """Python may leave out the wrapper. A file may not: `on: scopeActivated` is no event type."""
    key = _TRIGGER_KEYS.get(type(value))
    return {key: value} if key and info.context != FROM_FILE else value


class Requires(Described):
    bindings: list[Name] = Field(min_length=1)
    """The members: bindings, compounds or groups."""
    at_least: Count | None = None
    """All by default."""
    mandatory: list[Name] = []
    """Members that must be among those completed."""
    agree_on: Jq | None = None
    """jq over a member's output. Only equal answers count together."""
    on_threshold_reached: OnThreshold = "KEEP"
    """CANCEL stops the members that are still open."""
    timeout: OptionalDuration = default()
    """From the trigger's firing to the binding's start."""


class ForEach(Model):
    in_: Annotated[Jq, Field(alias="in")]
    """jq over the context, giving a list. Each element gets a run."""
    at_least: Count | Annotated[str, Field(pattern=r"^(100|[1-9]?\d(\.\d+)?)%$")] | None = None
    """A number or a share; all by default."""
    agree_on: Jq | None = None
    """jq over a run's output. Only equal answers count together."""
    on_threshold_reached: OnThreshold = "KEEP"
    """CANCEL stops the runs that are still open."""


class SubCase(Described):
    name: Name
    """The child's definition."""
    namespace: Text | None = None
    """Must be the child definition's."""
    version: Version | None = None
    """Must be the child definition's."""
    input_mapping: Jq | None = None
    """jq over the context, giving the child's first context."""
    output_mapping: Jq | None = None
    """jq over the child's last context, giving the output."""
    wait_for_completion: bool = True
    """If false, the binding completes at once and the child may outlive this case."""
    max_recursion_depth: int = Field(default=10, strict=True, ge=0, le=limits.RECURSION_DEPTH)
    """How often the child's definition may already stand among its ancestors."""
    group_id: Name | None = None
    """Bindings with the same id make a group, an item of that name."""
    total_in_group: Count | None = None
    """Must be the size of the group."""
    required_count: Count | None = None
    """Children that must complete; all by default."""
    on_threshold_reached: OnThreshold | None = None
    """CANCEL stops the group's children that are still open."""


class VoteQuorum(Model):
    instances: Count
    """Votes that may be cast."""
    required: Count
    """Approvals needed."""
    on_threshold_reached: OnThreshold = "KEEP"
    """After the decision, KEEP records the other votes and CANCEL withdraws them."""
    allow_same_assignee: bool = False
    """Lets one person vote more than once."""


class Electorate(Described):
    """Who votes, and for how long. Candidates are a list, or jq over the context."""

    candidate_users: list[Text] | Jq | None = None
    """Who may vote: a list, or jq over the context."""
    candidate_groups: list[Text] | Jq | None = None
    """Whose members may vote: a list, or jq over the context."""
    exclude_users: list[Text] | Jq | None = None
    """Who may not vote, even as a candidate."""
    expires_in: OptionalDuration = default()
    """How long the vote stays open before the item faults."""
    quorum: VoteQuorum | None = None
    """One vote of one by default."""


class HumanTask(Electorate):
    title: Text | None = None
    """What voters are asked."""
    title_expression: Jq | None = None
    """jq over the context, in place of `title`."""
    expires_in_expression: Jq | None = None
    """jq over the context, giving a duration."""
    input_mapping: Jq | None = None
    """jq over the context, giving what voters are shown."""
    output_mapping: Jq | None = None
    """jq over the task's output, giving what is merged into the context."""
    outcomes: list[Text] = []
    """The answers that complete the task, besides `approve`."""
    scope: Text | None = None
    """Published with the task, for inboxes to route by."""
    scope_expression: Jq | None = None
    """jq over the context, in place of `scope`."""
    types: list[Text] = []
    """Published with the task, for inboxes to filter by."""


class OutcomePolicy(Model):
    on_failure: Annotated[Literal["REROUTE", "FAULT"], Upper] = "REROUTE"
    """REROUTE tries again."""
    max_reroute_attempts: Count = 3
    """Attempts in all."""
    on_decline: Annotated[Literal["REROUTE", "FAULT"], Upper] | None = None
    """Either way, a rejection ends the item."""
    on_expired: Annotated[Literal["REROUTE", "FAULT"], Upper] | None = None
    """Either way, an expiry ends the item."""


MergeStrategy = Annotated[Literal["LAST_WRITER_WINS", "FIRST_WRITER_WINS", "FAIL", "DEEP_MERGE"], Upper]


class Binding(Described):
    name: Name
    """Unique among bindings, compounds, groups and milestones."""
    on: Accepts[Annotated[Trigger, BeforeValidator(_trigger)], str | OnEvent | OnScope | OnChange | Schedule]
    """The trigger. A firing is remembered until the guards hold."""
    when: JqTest | None = None
    """jq over the context, which must hold for the binding to start."""
    requires: Requires | None = None
    """A quorum that must be met for the binding to start."""

    capability: Name | None = None
    """Target: the handler to call."""
    steps: list[Step] | None = None
    """Target: steps to run."""
    sub_case: SubCase | None = None
    """Target: a child case."""
    human_task: HumanTask | None = None
    """Target: a vote."""

    for_each: ForEach | None = None
    """Runs the target once for each element of a list."""
    repeatable: bool | None = None
    """By default true only for `cron` and `every` bindings that no quorum names."""
    participation: Participation | None = None
    """A COMPANION does not hold its case or compound open."""
    input_projection_override: Jq | None = None
    """jq over the context, giving the input."""
    context_write: dict[str, Any] | None = None
    """Merged into the context as the binding starts."""
    conflict_resolver_strategy: MergeStrategy = "LAST_WRITER_WINS"
    """What happens when the output has a key that the context has too."""
    succeed_when: JqTest | None = None
    """jq over the output. If it does not hold, the binding is REJECTED."""
    retry: OptionalRetry = default()
    """Attempts in all, or a policy."""
    timeout: OptionalDuration = default()
    """Covers all attempts."""
    outcome_policy: OutcomePolicy | None = None
    """CaseHub's way to say `retry`."""
