"""A definition or a live case as nodes and edges. Edges never end at a cluster, so any layout can take it."""
# ruff: noqa: RUF012  (msgspec copies empty defaults)

from collections import Counter, defaultdict
from itertools import count

from quorumbus.analysis.outline import branches, decorators, kind_of
from quorumbus.analysis.reading import Meter, Reading, Shown
from quorumbus.definition.step_model import Step
from quorumbus.engine.case import Case
from quorumbus.engine.nodes import BINDING, COMPOUND, EventTrigger, Node
from quorumbus.engine.plan import Plan
from quorumbus.engine.records import Item
from quorumbus.engine.states import COMPLETED, PENDING


class GraphNode(Shown):
    id: str
    """A plan item's name. Other ids hold `:` or `#`, which no name does."""
    label: str
    kind: str
    """event, binding, compound, group, milestone, step, gate, signal or channel."""
    details: list[str] = []
    cluster: str | None = None
    companion: bool = False
    meters: list[Meter] = []
    state: str | None = None
    """None in a definition's graph, and for what is no plan item. An event that has come is COMPLETED."""
    reason: str | None = None
    error: str | None = None
    runs: dict[str, int] = {}
    """How many of its runs are in each state, for a fan-out or a step that has several."""


class GraphEdge(Shown):
    source: str
    target: str
    kind: str
    """trigger, requires, member, next or message."""
    label: str | None = None


class Cluster(Shown):
    id: str
    label: str
    parent: str | None


class Graph(Shown):
    definition: str
    version: str
    key: str | None
    state: str | None
    nodes: list[GraphNode]
    edges: list[GraphEdge]
    clusters: list[Cluster]
    """Boxes around a compound's members and a binding's steps, outer ones first."""


def graph_of(plan: Plan, case: Case | None = None) -> Graph:
    builder = _Builder(plan, case)
    return Graph(
        definition=plan.name,
        version=plan.version,
        key=case.header.key if case else None,
        state=case.header.state if case else None,
        nodes=list(builder.nodes.values()),
        edges=list(builder.edges.values()),
        clusters=builder.clusters,
    )


_Exit = tuple[str, str | None]
"""A node that the next step follows, and the label of that edge."""


class _Builder(Reading):
    def __init__(self, plan: Plan, case: Case | None) -> None:
        super().__init__(plan, case)
        self.nodes: dict[str, GraphNode] = {}
        self.edges: dict[tuple[str, str], GraphEdge] = {}
        self.clusters: list[Cluster] = []
        self._numbers: dict[str, count[int]] = defaultdict(lambda: count(1))
        for trigger in plan.triggers:
            self._add_event(trigger)
        for node in plan.ordered:
            self._add_item(node)
        for gate in plan.spec.action_gates:
            name, meters = gate.action_type, [self.gate_meter(gate)]
            self._add(GraphNode(id=f"gate:{name}", label=name, kind="gate", meters=meters))

    def _add(self, node: GraphNode, item: Item | None = None) -> GraphNode:
        if item and self.case:
            node.state, node.reason, node.error = item.state, item.reason, item.error
            runs = self.runs.get(node.id, ())
            if len(runs) > (node.kind == "step"):
                node.runs = dict(Counter(run.state for _, run in runs))
        return self.nodes.setdefault(node.id, node)

    def _link(self, source: str, target: str, kind: str, label: str | None = None) -> None:
        """A quorum's edge says more than the `next` between the same two steps."""
        if kind != "next" or (source, target) not in self.edges:
            self.edges[source, target] = GraphEdge(source=source, target=target, kind=kind, label=label)

    def _add_event(self, trigger: EventTrigger) -> None:
        name = trigger.spec.type
        event = self._add(GraphNode(id=f"event:{name}", label=name, kind="event"))
        event.details += ["cancels the case"] * trigger.cancels
        if self.case and event.state != COMPLETED:
            event.state = COMPLETED if str(trigger.index) in self.case.events else PENDING
        for node in trigger.nodes:
            self._link(event.id, node.name, "trigger", trigger.spec.filter)

    def _add_item(self, node: Node) -> None:
        scope = node if node.kind == COMPOUND else node.compound
        cluster = f"cluster:{scope.name}" if scope else None
        if node.kind == COMPOUND:
            self.clusters.append(Cluster(id=f"cluster:{node.name}", label=node.name, parent=None))
        if node.program and node.name:
            self.clusters.append(Cluster(id=f"cluster:{node.name}", label=node.name, parent=cluster))
            cluster = self.clusters[-1].id
        if node.name:
            meters = list(filter(None, (self.own_meter(node), self.target_meter(node))))
            shown = GraphNode(id=node.name, label=node.name, kind=node.kind, cluster=cluster, meters=meters)
            shown.details, shown.companion = _details(node), not node.participant
            self._add(shown, self.item(node.name))
        for name in node.rule.members if node.rule else ():
            label = "mandatory" if node.rule and name in node.rule.mandatory else None
            self._link(name, node.name, "requires" if node.kind == BINDING else "member", label)
        if node.program:
            steps = node.binding.steps if node.binding else self.plan.spec.steps
            self._add_block(node, cluster, steps or [], [(node.name, None)] if node.name else [])

    def _add_block(
        self, owner: Node, cluster: str | None, steps: list[Step], exits: list[_Exit]
    ) -> list[_Exit]:
        for step in steps:
            shown = self._add_step(owner, cluster, step)
            for source, label in exits:
                self._link(source, shown.id, "next", label)
            exits = []
            for branch in branches(step):
                if not branch.follows:
                    exits += self._add_block(owner, cluster, branch.steps, [(shown.id, branch.label)])
                    continue
                before = exits or [(shown.id, None)]
                entries = [(source, branch.label) for source, _ in before]
                exits = self._add_block(owner, cluster, branch.steps, list(entries))
                exits += [] if branch.always else before
            exits = exits or [(shown.id, None)]
        return exits

    def _add_step(self, owner: Node, cluster: str | None, step: Step) -> GraphNode:
        assert owner.program
        kind, detail = kind_of(step)
        details = [detail] if detail and (step.step or not step.action) else []
        if step.step:
            name = owner.program.steps[step.step].item_name(owner.name)
        else:
            name = f"{owner.name}#{next(self._numbers[owner.name])}"
        label = step.step or step.action or kind
        shown = GraphNode(
            id=name, label=label, kind="step", details=details + decorators(step), cluster=cluster
        )
        if join := self.join_of(owner, step):
            shown.meters = [self.join_meter(owner.name, join)]
            for member in join.members:
                is_mandatory = member.name in join.rule.mandatory
                self._link(
                    member.item_name(owner.name), name, "member", "mandatory" if is_mandatory else None
                )
        self._add(shown, self.latest(name)[1] if step.step else None)
        heard = [("signal", step.wait)]
        heard += [("signal", b.wait) if b.wait else ("channel", b.subscribe) for b in step.select or ()]
        sent = [("signal", step.signal), ("channel", step.publish.channel if step.publish else None)]
        for messages in (heard, sent):
            for medium, topic in messages:
                if topic:
                    node = GraphNode(
                        id=f"{medium}:{owner.name}:{topic}", label=topic, kind=medium, cluster=cluster
                    )
                    ends = (self._add(node).id, name)
                    self._link(*(ends if messages is heard else (ends[1], ends[0])), "message")
        return shown


def _details(node: Node) -> list[str]:
    binding = node.binding
    given = {
        "": binding and binding.capability != node.name and binding.capability,
        "sub-case": binding and binding.sub_case and binding.sub_case.name,
        "human task": binding and binding.human_task and (binding.human_task.title or " "),
        "cron": node.cron and " ".join(filter(None, node.cron)),
        "every": binding and binding.on.schedule and binding.on.schedule.every,
        "at": node.at and node.at.source,
        "on change": node.on_change and (node.change_filter.source if node.change_filter else " "),
        "when": node.when and node.when.source,
        "until": node.exit and node.exit.source,
        "timeout": binding and binding.timeout,
    }
    return [f"{word} {value}".strip() for word, value in given.items() if value]
