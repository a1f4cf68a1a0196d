"""A whole definition. YAML, the builder and the decorators all produce this one model."""
# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from __future__ import annotations

from datetime import timedelta
from hashlib import sha256
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from quorumbus import values
from quorumbus.definition.binding_model import Binding, Electorate, OnEventField, VoteQuorum
from quorumbus.definition.fields import (
    Accepts,
    Count,
    Described,
    Duration,
    Jq,
    JqTest,
    Lower,
    Model,
    Name,
    OnThreshold,
    OptionalDuration,
    OptionalRetry,
    Participation,
    Strategy,
    Text,
    Upper,
    Version,
    default,
)
from quorumbus.definition.step_model import Step


class Capability(Described):
    name: Name
    """What bindings and steps call it."""
    input_projection: Annotated[
        Jq | None, Field(validation_alias=AliasChoices("inputProjection", "inputSchema"))
    ] = None
    """jq over the context, giving a binding's input."""
    output_projection: Annotated[
        Jq | None, Field(validation_alias=AliasChoices("outputProjection", "outputSchema"))
    ] = None
    """jq over the output, giving what is merged into the context."""
    retry: OptionalRetry = default()
    """Attempts in all, or a policy."""
    timeout: OptionalDuration = default()
    """Covers all attempts."""
    concurrency: Count | None = None
    """Calls at a time, per worker process."""
    remote: bool = False
    """Served over Kafka by another process."""


class WorkerRetries(Model):
    max_attempts: Count = 3
    """Attempts in all."""
    delay_ms: int = Field(default=1000, strict=True, ge=0)
    """The pause after the first failed attempt."""
    backoff_strategy: Annotated[Literal["FIXED", "EXPONENTIAL", "EXPONENTIAL_WITH_JITTER"], Upper] = "FIXED"
    """EXPONENTIAL doubles the pause each time."""
    max_delay_ms: Count | None = None
    """The longest pause."""


class ExecutionPolicy(Model):
    timeout_ms: Count | None = None
    """Covers all attempts."""
    retries: WorkerRetries | None = None


class Worker(Described):
    """CaseHub's way to give several capabilities one policy."""

    name: Name
    capabilities: list[Name] = []
    """Those that take its policy."""
    execution_policy: ExecutionPolicy | None = None


_Digits = Annotated[str, Field(pattern=r"^[1-9]\d*$")]


def _semantics(value: object) -> object:
    if isinstance(value, str):
        return int(value) if value.isdecimal() else value.lower().replace("firstwins", "firstWins")
    return value


class Compound(Described):
    name: Name
    scoped_bindings: list[Name] | dict[Name, Participation] = Field(min_length=1)
    """Its members: a list of bindings, or a map from each to its role."""
    completion_semantics: Annotated[
        Literal["all", "firstWins", "mofn"] | Count,
        BeforeValidator(_semantics, Literal["all", "firstWins", "mofn"] | Count | _Digits),
    ] = "all"
    """How many participants must complete."""
    mofn_required: Count | None = None
    """The number for `mofn`."""
    on_threshold_reached: OnThreshold = "KEEP"
    """CANCEL stops the participants that are still open."""
    entry_condition: JqTest | None = None
    """jq over the context. The compound starts when it holds."""
    exit_condition: JqTest | None = None
    """jq over the context. The compound completes early when it holds."""
    planning_strategy: Strategy | None = None
    """The definition's by default."""


class Milestone(Described):
    name: Name
    condition: Annotated[JqTest, Field(validation_alias=AliasChoices("condition", "completionCriteria"))]
    """jq over the context. The milestone completes when it first holds."""


class Goal(Described):
    name: Name
    condition: JqTest
    """jq over the context."""
    kind: Annotated[Literal["success", "failure"], Lower] | None = None
    """The side of `completion` that may name it."""


class GoalSet(Model):
    """Exactly one of its keys."""

    all_of: list[Name | GoalSet] | None = Field(default=None, min_length=1)
    any_of: list[Name | GoalSet] | None = Field(default=None, min_length=1)


class Completion(Described):
    success: GoalSet | None = None
    """Goals that complete the case."""
    failure: GoalSet | None = None
    """Goals that fault the case."""
    done_when: JqTest | None = None
    """jq over the context. The case completes when it holds."""


class ActionGate(Electorate):
    action_type: Text
    """The type of proposal that this gate decides."""
    auto_approve: bool | dict[str, Any] = False
    """`true`, or for each parameter a value, a list of values, or `{min, max}`."""


class Spec(Model):
    bindings: list[Binding] = []
    """The work: each has a trigger, guards and a target."""
    compounds: list[Compound] = []
    """Sets of bindings that start and complete together."""
    capabilities: list[Capability] = []
    """Settings for capabilities. Listing one is optional."""
    workers: list[Worker] = []
    """CaseHub's way to give capabilities a policy."""
    milestones: list[Milestone] = []
    """Items that complete when a condition first holds."""
    goals: list[Goal] = []
    """Conditions that `completion` names."""
    completion: Completion | None = None
    """When the case ends; by default when all participants have."""
    action_gates: list[ActionGate] = []
    """Who approves the actions that handlers propose."""
    quorum: VoteQuorum | None = None
    """For action gates that give none."""
    correlate: Jq | None = None
    """jq over an event, giving its case's key."""
    cancel_on: Accepts[OnEventField | None, str] = default()
    """An event that cancels the case."""
    planning_strategy: Strategy = "choreography"
    """`sequential` runs one participant at a time."""
    timeout: OptionalDuration = default()
    """From the case's start until it faults."""
    retention: Accepts[Duration, timedelta] = default("7d")
    """How long an ended case is remembered."""
    output: Jq | None = None
    """jq over the last context, published with the case's end."""

    steps: list[Step] | None = None
    """In place of `bindings`: the case is one run of these steps."""
    vars: dict[str, Any] = {}
    """What steps read as ${var.x}."""


class Header(Described):
    """What a definition says besides its name and its `spec`."""

    namespace: Text | None = None
    version: Version | None = None
    dsl: Version | None = None
    title: str | None = None
    summary: str | None = None
    types: list[str] = []
    labels: list[str] | dict[str, str] = []
    semantic_data: dict[str, Any] = {}
    """Seeds the context."""


class Definition(Header):
    name: Name
    spec: Spec

    def to_json(self) -> bytes:
        return values.encode(self.model_dump(exclude_defaults=True))

    @classmethod
    def from_json(cls, text: bytes) -> Definition:
        return cls.model_validate(values.decode(text))

    def digest(self) -> str:
        """The content hash under which the definition is stored."""
        return sha256(values.canonical(self.model_dump(exclude_defaults=True))).hexdigest()[:16]
