"""What `from quorumbus.definition import ...` offers."""

from quorumbus.definition.binding_model import (
    Binding,
    ForEach,
    HumanTask,
    OnChange,
    OnEvent,
    OnScope,
    OutcomePolicy,
    Requires,
    Schedule,
    SubCase,
    Trigger,
    VoteQuorum,
)
from quorumbus.definition.builder import CaseBuilder
from quorumbus.definition.fields import Retry
from quorumbus.definition.loader import load
from quorumbus.definition.model import (
    ActionGate,
    Capability,
    Completion,
    Compound,
    Definition,
    ExecutionPolicy,
    Goal,
    GoalSet,
    Milestone,
    Spec,
    Worker,
    WorkerRetries,
)
from quorumbus.definition.problems import DefinitionError, Problem
from quorumbus.definition.schema import definition_schema
from quorumbus.definition.step_model import (
    Barrier,
    Loop,
    MatchCase,
    Publish,
    SelectBranch,
    Semaphore,
    Step,
    StepForEach,
    StepQuorum,
)
from quorumbus.definition.validation import validate
from quorumbus.definition.yaml_writer import to_yaml

__all__ = [
    "ActionGate",
    "Barrier",
    "Binding",
    "Capability",
    "CaseBuilder",
    "Completion",
    "Compound",
    "Definition",
    "DefinitionError",
    "ExecutionPolicy",
    "ForEach",
    "Goal",
    "GoalSet",
    "HumanTask",
    "Loop",
    "MatchCase",
    "Milestone",
    "OnChange",
    "OnEvent",
    "OnScope",
    "OutcomePolicy",
    "Problem",
    "Publish",
    "Requires",
    "Retry",
    "Schedule",
    "SelectBranch",
    "Semaphore",
    "Spec",
    "Step",
    "StepForEach",
    "StepQuorum",
    "SubCase",
    "Trigger",
    "VoteQuorum",
    "Worker",
    "WorkerRetries",
    "definition_schema",
    "load",
    "to_yaml",
    "validate",
]
