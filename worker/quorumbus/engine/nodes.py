"""The parts of a compiled definition."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from quorumbus.definition.binding_model import Binding, OnEvent
from quorumbus.definition.expressions import Expression, compile_jq
from quorumbus.engine.policy import Backoff
from quorumbus.engine.quorum import Rule

if TYPE_CHECKING:
    from quorumbus.engine.steps.compiler import Program

BINDING, COMPOUND, GROUP, MILESTONE = "binding", "compound", "group", "milestone"
SCENARIO = ""
"""The name of the silent binding that runs a scenario's steps."""


@dataclass(eq=False, slots=True)
class Node:
    """A plan item that the definition declares: all but fan-out runs and steps."""

    index: int
    name: str
    kind: str
    participant: bool = True
    covered: bool = False
    """A participant's quorum names it, so its failure does not itself fail the case."""
    rule: Rule | None = None
    """The quorum it owns: a binding's `requires`, or a compound's or group's members."""
    counted_by: list[Node] = field(default_factory=list)
    members: list[Node] = field(default_factory=list)
    """A compound's or group's bindings, companions included."""
    compound: Node | None = None
    group: Node | None = None
    when: Expression | None = None
    """A binding's `when`, a compound's entry condition or a milestone's condition."""
    exit: Expression | None = None

    binding: Binding | None = None
    lane: str | None = None
    repeatable: bool = False
    on_scope: bool = False
    on_change: bool = False
    change_filter: Expression | None = None
    trigger: EventTrigger | None = None
    cron: tuple[str, str | None] | None = None
    every: int | None = None
    at: Expression | None = None
    wait_timeout: int | None = None
    timeout: int | None = None

    capability: str | None = None
    remote: bool = False
    enforcer: bool = False
    program: Program | None = None
    backoff: Backoff = field(default_factory=Backoff)
    fans_out: bool = False
    context_write: dict[str, object] | None = None
    input_projection: Expression | None = None
    output_projection: Expression | None = None
    succeed_when: Expression | None = None
    merge_strategy: str = "LAST_WRITER_WINS"


@dataclass(eq=False, slots=True)
class EventTrigger:
    """One `cloudEvent` trigger, shared by all bindings that write it alike."""

    index: int
    spec: OnEvent
    context_key: str
    filter: Expression | None
    correlate: Expression | None
    nodes: list[Node] = field(default_factory=list)
    cancels: bool = False
    event_key: str = field(init=False)
    """Under which a case keeps the event."""
    frozen_note: str = field(init=False)
    """The note that a case has once work has started on the event's data."""

    def __post_init__(self) -> None:
        self.event_key, self.frozen_note = str(self.index), f"frozen|{self.context_key}"


def expression(source: str | None) -> Expression | None:
    return None if source is None else compile_jq(source)
