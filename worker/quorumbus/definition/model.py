"""A whole definition. YAML, the builder and the decorators all produce this one model."""

from __future__ import annotations

from hashlib import sha256
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from quorumbus import values
from quorumbus.definition.binding_model import Binding, Electorate, OnEventField, VoteQuorum
from quorumbus.definition.fields import (
    Count,
    Described,
    Duration,
    Jq,
    Lower,
    Model,
    Name,
    OnThreshold,
    Participation,
    RetryField,
    Strategy,
    Text,
    Upper,
    Version,
)
from quorumbus.definition.step_model import Step


class Capability(Described):
    name: Name
    input_projection: Jq | None = Field(None, validation_alias=AliasChoices("inputProjection", "inputSchema"))
    output_projection: Jq | None = Field(
        None, validation_alias=AliasChoices("outputProjection", "outputSchema")
    )
    retry: RetryField | None = None
    timeout: Duration | None = None
    concurrency: Count | None = None
    """Calls at a time, per worker process."""
    remote: bool = False
    """Served over Kafka by another process."""


class WorkerRetries(Model):
    max_attempts: Count = 3
    delay_ms: int = Field(1000, ge=0)
    backoff_strategy: Annotated[Literal["FIXED", "EXPONENTIAL", "EXPONENTIAL_WITH_JITTER"], Upper] = "FIXED"
    max_delay_ms: Count | None = None


class ExecutionPolicy(Model):
    timeout_ms: Count | None = None
    retries: WorkerRetries | None = None


class Worker(Described):
    """CaseHub's way to give several capabilities one policy."""

    name: Name
    capabilities: list[Name] = []
    execution_policy: ExecutionPolicy | None = None


def _semantics(value: object) -> object:
    if isinstance(value, str):
        return int(value) if value.isdecimal() else value.lower().replace("firstwins", "firstWins")
    return value


class Compound(Described):
    name: Name
    scoped_bindings: list[Name] | dict[Name, Participation] = Field(min_length=1)
    completion_semantics: Annotated[
        Literal["all", "firstWins", "mofn"] | Count, BeforeValidator(_semantics)
    ] = "all"
    mofn_required: Count | None = None
    on_threshold_reached: OnThreshold = "KEEP"
    entry_condition: Jq | None = None
    exit_condition: Jq | None = None
    planning_strategy: Strategy | None = None
    """The definition's by default."""


class Milestone(Described):
    name: Name
    condition: Jq = Field(validation_alias=AliasChoices("condition", "completionCriteria"))


class Goal(Described):
    name: Name
    condition: Jq
    kind: Annotated[Literal["success", "failure"], Lower] | None = None


class GoalSet(Model):
    """Exactly one of its keys."""

    all_of: list[Name | GoalSet] | None = Field(None, min_length=1)
    any_of: list[Name | GoalSet] | None = Field(None, min_length=1)


class Completion(Model):
    success: GoalSet | None = None
    failure: GoalSet | None = None
    done_when: Jq | None = None


class ActionGate(Electorate):
    action_type: Text
    auto_approve: bool | dict[str, Any] = False
    """`true`, or for each parameter a value, a list of values, or `{min, max}`."""


class Spec(Model):
    bindings: list[Binding] = []
    compounds: list[Compound] = []
    capabilities: list[Capability] = []
    workers: list[Worker] = []
    milestones: list[Milestone] = []
    goals: list[Goal] = []
    completion: Completion | None = None
    action_gates: list[ActionGate] = []
    quorum: VoteQuorum | None = None
    """For action gates that give none."""
    correlate: Jq | None = None
    """jq over an event, giving its case's key."""
    cancel_on: OnEventField | None = None
    planning_strategy: Strategy = "choreography"
    timeout: Duration | None = None
    retention: Duration = "7d"
    output: Jq | None = None

    steps: list[Step] | None = None
    """In place of `bindings`: the case is one run of these steps."""
    vars: dict[str, Any] = {}
    """What steps read as ${var.x}."""


class Definition(Described):
    name: Name
    spec: Spec
    namespace: Text | None = None
    version: Version | None = None
    dsl: Version | None = None
    title: str | None = None
    summary: str | None = None
    types: list[str] = []
    labels: list[str] | dict[str, str] = []
    semantic_data: dict[str, Any] = {}
    """Seeds the context."""

    def to_json(self) -> bytes:
        return values.encode(self.model_dump(exclude_defaults=True))

    @classmethod
    def from_json(cls, text: bytes) -> Definition:
        return cls.model_validate(values.decode(text))

    def digest(self) -> str:
        """The content hash under which the definition is stored."""
        return sha256(values.canonical(self.model_dump(exclude_defaults=True))).hexdigest()[:16]
