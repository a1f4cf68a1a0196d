"""Compiles a valid definition into the lookups that a turn needs."""

from collections import defaultdict

from quorumbus.definition.binding_model import DEADLINE_ENFORCER, Binding, OnEvent, Requires
from quorumbus.definition.model import Compound, Definition
from quorumbus.engine.nodes import (
    BINDING,
    COMPOUND,
    GROUP,
    MILESTONE,
    SCENARIO,
    EventTrigger,
    Node,
    expression,
)
from quorumbus.engine.policy import Backoff, Policies, duration
from quorumbus.engine.quorum import Rule
from quorumbus.engine.steps.compiler import Program
from quorumbus.times import parse_duration


class Plan:
    def __init__(self, definition: Definition, version: str | None = None) -> None:
        """`version` is the hash under which it was stored, which a later release must not compute anew."""
        spec = definition.spec
        self.definition = definition
        self.name = definition.name
        self.version = version or definition.digest()
        self.spec = spec
        self.retention = parse_duration(spec.retention)
        self.timeout = None if spec.steps is not None else duration(spec.timeout)
        self.output = expression(spec.output)
        self.goals = {goal.name: goal.condition for goal in spec.goals}
        self.gates = {gate.action_type: gate for gate in spec.action_gates}
        self.policies = Policies(spec)
        self.nodes: dict[str, Node] = {}
        self._triggers: dict[OnEvent, EventTrigger] = {}

        if spec.steps is not None:
            scenario = self._add(SCENARIO, BINDING)
            scenario.on_scope, scenario.timeout = True, duration(spec.timeout)
            scenario.program = Program(spec.steps, spec.vars, self.policies)
        compounds = [(self._add(compound.name, COMPOUND), compound) for compound in spec.compounds]
        for binding in spec.bindings:
            self._add_binding(binding)
        for node, compound in compounds:
            self._link_compound(node, compound)
        self._add_groups()
        for milestone in spec.milestones:
            node = self._add(milestone.name, MILESTONE)
            node.participant, node.when = False, expression(milestone.condition)
        if spec.cancel_on:
            self._trigger(spec.cancel_on).cancels = True

        self.ordered = list(self.nodes.values())
        self._link_quorums()
        self.participants = sum(node.participant for node in self.ordered)
        self.triggers = list(self._triggers.values())
        self.triggers_by_type: dict[str, list[EventTrigger]] = {}
        for trigger in self.triggers:
            self.triggers_by_type.setdefault(trigger.spec.type, []).append(trigger)
        self.at_start = [node for node in self.ordered if node.trigger is None and node.kind != GROUP]
        self.lanes: dict[str, list[Node]] = defaultdict(list)
        self.readers: dict[str | None, list[Node]] = {}
        """Context key to the nodes that must look again when it changes; None for any key."""
        for node in self.ordered:
            self._index_reader(node)
            if node.lane is not None:
                self.lanes[node.lane].append(node)
        self.last_ticks: dict[str, tuple[int, int | None]] = {}
        """A cache: for each cron binding, an instant and the tick after it."""

    def _add(self, name: str, kind: str) -> Node:
        node = self.nodes[name] = Node(len(self.nodes), name, kind)
        return node

    def _trigger(self, spec: OnEvent) -> EventTrigger:
        if spec not in self._triggers:
            correlate = expression(spec.correlate or self.spec.correlate)
            self._triggers[spec] = EventTrigger(
                len(self._triggers), spec, spec.as_ or spec.type, expression(spec.filter), correlate
            )
        return self._triggers[spec]

    def _add_binding(self, binding: Binding) -> None:
        node = self._add(binding.name, BINDING)
        node.binding = binding
        node.participant = binding.participation != "COMPANION"
        node.when = expression(binding.when)
        node.lane = "" if self.spec.planning_strategy == "sequential" else None
        on = binding.on
        node.on_scope = on.scope_activated is not None
        if on.context_change is not None:
            node.on_change, node.change_filter = True, expression(on.context_change.filter)
        if on.cloud_event:
            node.trigger = self._trigger(on.cloud_event)
            node.trigger.nodes.append(node)
        if on.schedule:
            node.cron = (on.schedule.cron, on.schedule.timezone) if on.schedule.cron else None
            node.every, node.at = duration(on.schedule.every), expression(on.schedule.at)
        if binding.requires:
            node.rule, node.wait_timeout = _guard(binding.requires), duration(binding.requires.timeout)
        self._set_target(node, binding)

    def _set_target(self, node: Node, binding: Binding) -> None:
        node.timeout = duration(binding.timeout)
        node.fans_out = binding.for_each is not None
        node.context_write = binding.context_write
        node.succeed_when = expression(binding.succeed_when)
        node.merge_strategy = binding.conflict_resolver_strategy
        node.input_projection = expression(binding.input_projection_override)
        node.enforcer = binding.capability == DEADLINE_ENFORCER
        if binding.capability and not node.enforcer:
            policy = self.policies.use(binding.capability)
            node.capability, node.remote, node.backoff = (
                binding.capability,
                policy.capability.remote,
                policy.backoff,
            )
            node.timeout = node.timeout or policy.timeout
            node.input_projection = node.input_projection or expression(policy.capability.input_projection)
            node.output_projection = expression(policy.capability.output_projection)
        if binding.retry:
            node.backoff = Backoff.of(binding.retry)
        elif outcomes := binding.outcome_policy:
            attempts = outcomes.max_reroute_attempts if outcomes.on_failure == "REROUTE" else 1
            node.backoff = Backoff(attempts, node.backoff.delay, node.backoff.kind, node.backoff.max_delay)
        if binding.steps is not None:
            node.program = Program(binding.steps, self.spec.vars, self.policies, node.backoff)
        if target := binding.sub_case or binding.human_task:
            node.input_projection = expression(target.input_mapping)
            node.output_projection = expression(target.output_mapping)

    def _link_compound(self, node: Node, compound: Compound) -> None:
        node.when, node.exit = expression(compound.entry_condition), expression(compound.exit_condition)
        scoped = compound.scoped_bindings
        node.members = [self.nodes[name] for name in scoped]
        for member in node.members:
            member.compound = node
            if isinstance(scoped, dict) and scoped[member.name] == "COMPANION":
                member.participant = False
            if member.binding and member.binding.repeatable:
                member.participant = False
            if compound.planning_strategy:
                member.lane = node.name if compound.planning_strategy == "sequential" else None
        names = tuple(member.name for member in node.members if member.participant)
        semantics = compound.completion_semantics
        named = {"all": len(names), "firstWins": 1, "mofn": compound.mofn_required or len(names)}
        guarded = (name for member in node.members if member.rule for name in member.rule.members)
        node.rule = Rule(
            names,
            semantics if isinstance(semantics, int) else named[semantics],
            cancels=compound.on_threshold_reached == "CANCEL",
            need_only_end=frozenset(guarded if semantics == "all" else ()),
        )

    def _add_groups(self) -> None:
        groups = defaultdict(list)
        for binding in self.spec.bindings:
            if binding.sub_case and binding.sub_case.group_id:
                groups[binding.sub_case.group_id].append((self.nodes[binding.name], binding.sub_case))
        for name, members in groups.items():
            group = self._add(name, GROUP)
            group.members = [node for node, _ in members]
            group.participant = any(node.participant for node in group.members)
            group.rule = Rule(
                tuple(node.name for node in group.members),
                next((spec.required_count for _, spec in members if spec.required_count), len(members)),
                cancels=any(spec.on_threshold_reached == "CANCEL" for _, spec in members),
            )
            for node in group.members:
                node.group = group

    def _link_quorums(self) -> None:
        for owner in self.ordered:
            for name in owner.rule.members if owner.rule else ():
                self.nodes[name].counted_by.append(owner)
        for node in self.ordered:
            if binding := node.binding:
                ticks_freely = bool(node.cron or node.every) and not node.counted_by
                insists = binding.participation == "PARTICIPANT"
                node.repeatable = (
                    ticks_freely and not insists if binding.repeatable is None else binding.repeatable
                )
                if node.repeatable or (node.at and not node.counted_by and not insists):
                    node.participant = False
                if node.enforcer or not node.participant:
                    node.lane = None  # a deadline must not queue behind the work that it bounds
        for node in self.ordered:
            node.covered = any(owner.participant for owner in node.counted_by)

    def _index_reader(self, node: Node) -> None:
        reads = [e.reads for e in (node.when, node.exit, node.change_filter, node.at) if e is not None]
        if (node.on_change and node.repeatable) or None in reads:
            self.readers.setdefault(None, []).append(node)
            return
        for key in {key for keys in reads for key in keys or ()}:
            self.readers.setdefault(key, []).append(node)


def _guard(requires: Requires) -> Rule:
    return Rule(
        tuple(requires.bindings),
        requires.at_least or len(requires.bindings),
        frozenset(requires.mandatory),
        expression(requires.agree_on),
        requires.on_threshold_reached == "CANCEL",
    )
