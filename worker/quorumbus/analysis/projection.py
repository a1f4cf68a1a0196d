"""The coordination projection: a definition or a live case as the phases of CaseHub's pipeline component."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from quorumbus.analysis.outline import branches, kind_of
from quorumbus.analysis.reading import Meter, Reading, Shown, members_first
from quorumbus.definition.step_model import Step
from quorumbus.engine.case import Case
from quorumbus.engine.nodes import MILESTONE, Node
from quorumbus.engine.plan import Plan


class _Phase(Struct, tag_field="type", omit_defaults=True):
    """Fields with a default are there only for a live case."""


class StepPhase(_Phase, tag="step"):
    action: str
    target: str
    state: str | None = None


class ParallelPhase(_Phase, tag="parallel"):
    lanes: list[list[Phase]]


class SignalPhase(_Phase, tag="signal"):
    name: str


class QuorumPhase(_Phase, tag="quorum"):
    name: str
    required: int | None
    of: int | None
    """Null, as a share's `required` is, until a fan-out's list is known."""
    completed: int | None = None
    lost: int | None = None


Phase = StepPhase | ParallelPhase | SignalPhase | QuorumPhase


class Projection(Shown):
    name: str
    description: str
    agent_count: int
    """The capabilities that it calls."""
    barrier_count: int
    """Its quorum phases."""
    channel_count: int
    """The event types, signals and channels that it uses."""
    phases: list[Phase]


def project(plan: Plan, case: Case | None = None) -> Projection:
    projector, definition = _Projector(plan, case), plan.definition
    phases = list(projector.phases())
    return Projection(
        name=plan.name,
        description=definition.description or definition.summary or definition.title or "",
        agent_count=len(plan.policies.used),
        barrier_count=projector.barriers,
        channel_count=len(projector.channels),
        phases=phases,
    )


class _Projector(Reading):
    def __init__(self, plan: Plan, case: Case | None) -> None:
        super().__init__(plan, case)
        self.barriers = 0
        self.channels: set[str] = set()

    def phases(self) -> Iterator[Phase]:
        awaited: list[Phase] = []
        for stage in self._stages():
            lanes = [list(self._lane(node)) for node in stage]
            lanes = [lane[1:] if lane and lane[0] in awaited and lane[1:] else lane for lane in lanes]
            first = lanes[0][:1]
            if first and isinstance(first[0], SignalPhase) and all(lane[:1] == first for lane in lanes):
                awaited += first
                yield from first
                lanes = [lane[1:] for lane in lanes]
            yield from _side_by_side(lanes)
        for gate in self.plan.spec.action_gates:
            yield self._quorum(gate.action_type, self.gate_meter(gate))

    def _stages(self) -> Iterator[list[Node]]:
        """An item comes one stage after its last member. Companions that nothing counts on come last."""
        depths: dict[str, int] = {}
        for node in members_first(self.plan):
            depths[node.name] = (
                max((depths[name] + 1 for name in node.rule.members), default=0) if node.rule else 0
            )
        stages = defaultdict(list)
        for node in self.plan.ordered:
            if node.kind != MILESTONE:
                depth = depths[node.name] if node.participant or node.counted_by else len(depths)
                stages[depth, node.index if node.lane == "" else -1].append(node)
        return (stages[place] for place in sorted(stages))

    def _lane(self, node: Node) -> Iterator[Phase]:
        binding = node.binding
        if node.trigger:
            yield self._signal(node.trigger.spec.type)
        if meter := self.own_meter(node):
            yield self._quorum(node.name, meter)
        state = self.item(node.name).state if self.case else None
        if node.program:
            yield from self._block(node, binding.steps if binding else self.plan.spec.steps)
        elif binding and binding.capability:
            yield StepPhase(binding.capability, node.name, state)
        elif binding and binding.sub_case:
            yield StepPhase(binding.sub_case.name, node.name, state)
        elif binding and binding.human_task:
            yield StepPhase("human-task", node.name, state)
        if node.fans_out and binding and (task := binding.human_task) and task.quorum:
            self.barriers += 1
            yield QuorumPhase(f"{node.name}[*]", task.quorum.required, task.quorum.instances)
        if (meter := self.target_meter(node)) and meter.kind != "gate":
            yield self._quorum(node.name, meter)

    def _block(self, owner: Node, steps: list[Step] | None) -> Iterator[Phase]:
        for step in steps or ():
            yield from self._step(owner, step)

    def _step(self, owner: Node, step: Step) -> Iterator[Phase]:
        kind, detail = kind_of(step)
        name = "/".join(filter(None, (owner.name, step.step))) or detail or kind
        state = self.latest(name)[1].state if self.case and step.step else None
        if step.wait:
            yield self._signal(step.wait)
        if step.action or step.fail is not None:
            yield StepPhase(step.action or kind, name, state)
        elif join := self.join_of(owner, step):
            yield self._quorum(name if step.step else kind, self.join_meter(owner.name, join))
        self.channels.update(filter(None, (b.wait or b.subscribe for b in step.select or ())))
        lanes: list[list[Phase]] = []
        for branch in branches(step):
            heading: list[Phase] = [StepPhase(branch.label, detail or name)] if branch.label else []
            lane = heading + list(self._block(owner, branch.steps))
            if branch.follows:
                yield from _side_by_side(lanes)
                lanes = []
            lanes.append(lane)
        yield from _side_by_side(lanes)
        for sent in filter(None, (step.signal, step.publish and step.publish.channel)):
            yield self._signal(str(sent))

    def _signal(self, name: str) -> SignalPhase:
        self.channels.add(name)
        return SignalPhase(name)

    def _quorum(self, name: str, meter: Meter) -> QuorumPhase:
        self.barriers += 1
        counts = (meter.completed, meter.lost) if self.case else ()
        return QuorumPhase(name, meter.required, meter.of, *counts)


def _side_by_side(lanes: list[list[Phase]]) -> list[Phase]:
    lanes = [lane for lane in lanes if lane]
    return [ParallelPhase(lanes)] if len(lanes) > 1 else lanes[0] if lanes else []
