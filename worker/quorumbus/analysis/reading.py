"""A definition, and perhaps one of its cases, seen without touching either."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from graphlib import TopologicalSorter

from msgspec import Struct

from quorumbus.definition.binding_model import VoteQuorum
from quorumbus.definition.model import ActionGate
from quorumbus.definition.step_model import Step
from quorumbus.engine.case import Case
from quorumbus.engine.lifecycle import target_tally_key
from quorumbus.engine.nodes import BINDING, Node
from quorumbus.engine.plan import Plan
from quorumbus.engine.quorum import Rule, judge
from quorumbus.engine.records import Item, Tally
from quorumbus.engine.states import COMPLETED, OPEN
from quorumbus.engine.steps.joins import Join

_INDEX = re.compile(r"\[\d+\]")
_LISTED = 8


class Shown(Struct, rename="camel", kw_only=True):
    """Ready for JSON, with every key always present."""


class Meter(Shown):
    kind: str
    """requires, compound, group, fan-out, votes, gate, quorum or barrier."""
    label: str
    """Such as "2 of 3", or "60% of the list" for a fan-out that has not started."""
    required: int | None
    of: int | None
    completed: int = 0
    lost: int = 0
    agreeing: int | None = None
    verdict: str | None = None
    """met, unreachable or closed."""
    mandatory: list[str] = []
    cancels: bool = False


class Reading:
    def __init__(self, plan: Plan, case: Case | None = None) -> None:
        self.plan, self.case = plan, case
        self.items: dict[str, Item] = case.items if case else {}
        self.tallies: dict[str, Tally] = case.tallies if case else {}

    def item(self, name: str) -> Item:
        """Indexing a case's items would add the missing one."""
        return self.items.get(name) or Item(name)

    @cached_property
    def runs(self) -> dict[str, list[tuple[str, Item]]]:
        """The keys and items of fan-out runs and steps, by their names without indexes."""
        found = defaultdict(list)
        for key, item in self.items.items():
            if item.owner is not None:
                found[_INDEX.sub("", item.name)].append((key, item))
        return dict(found)

    def latest(self, name: str) -> tuple[str, Item]:
        """The run of a step that tells most: an open one, else the last to change."""
        runs = self.runs.get(name) or [(name, Item(name))]
        return max(runs, key=lambda run: (run[1].state in OPEN, run[1].change))

    def own_meter(self, node: Node) -> Meter | None:
        """A binding's `requires`, or a compound's or group's members."""
        if node.rule is None:
            return None
        kind = "requires" if node.kind == BINDING else node.kind
        return _rule_meter(kind, node.rule, self.tallies.get(node.name))

    def target_meter(self, node: Node) -> Meter | None:
        """A binding's fan-out, or else its vote."""
        tally = self.tallies.get(target_tally_key(node.name))
        if node.binding and (spec := node.binding.for_each):
            cancels = spec.on_threshold_reached == "CANCEL"
            if tally:
                return tally_meter("fan-out", tally, cancels=cancels)
            required = spec.at_least if isinstance(spec.at_least, int) else None
            label = f"{spec.at_least or 'all'} of the list"
            return Meter(kind="fan-out", label=label, required=required, of=None, cancels=cancels)
        if node.binding and (task := node.binding.human_task):
            return _vote_meter("votes", task.quorum, tally)
        return tally_meter("gate", tally) if tally else None

    def gate_meter(self, gate: ActionGate) -> Meter:
        """With the votes on the latest proposal of its type."""
        ballots = [
            (ballot.opened, name)
            for name, ballot in (self.case.ballots.items() if self.case else ())
            if ballot.notice.proposal and ballot.notice.proposal.type == gate.action_type
        ]
        tally = self.tallies.get(target_tally_key(max(ballots)[1])) if ballots else None
        return _vote_meter("gate", gate.quorum or self.plan.spec.quorum, tally)

    def join_of(self, owner: Node, step: Step) -> Join | None:
        """What a barrier or quorum step was compiled to."""
        assert owner.program
        if not (step.barrier or step.quorum):
            return None
        if step.step:
            return owner.program.steps[step.step].join
        members = step.quorum.of if step.quorum else step.barrier.await_ if step.barrier else []
        needed = (step.quorum and step.quorum.required) or len(members)
        return self._unnamed_joins[owner.name, tuple(members), needed, step.quorum is None]

    def join_meter(self, owner: str, join: Join) -> Meter:
        tally = self._join_tallies.get(join)
        if tally is None and join.step.name:
            tally = self.tallies.get(self.latest(join.step.item_name(owner))[0])
        if tally is None:  # not reached yet, or a barrier that has ended
            states = [self.latest(member.item_name(owner))[1].state for member in join.members]
            ended = [state for state in states if state not in OPEN]
            completed = len(ended) if join.is_barrier else ended.count(COMPLETED)
            tally = Tally(join.rule.needed, len(states), completed, len(ended) - completed)
            tally.verdict = judge(tally) if join.is_barrier else None
        return _rule_meter("barrier" if join.is_barrier else "quorum", join.rule, tally)

    @cached_property
    def _unnamed_joins(self) -> dict[tuple[str, tuple[str, ...], int, bool], Join]:
        return {
            (node.name, op.rule.members, op.rule.needed, op.is_barrier): op
            for node in self.plan.ordered
            for op in (node.program.ops if node.program else ())
            if isinstance(op, Join) and (op.step.name or "?").endswith("?")
        }

    @cached_property
    def _join_tallies(self) -> dict[Join, Tally | None]:
        found = {}
        for frame in self.case.frames.values() if self.case else ():
            program = self.node_of(self.items[frame.owner]).program
            if program and isinstance(op := program.ops[frame.op], Join):
                found[op] = self.tallies.get(op.tally_key(frame))
        return found

    def node_of(self, item: Item) -> Node:
        """The declared item that this one is, or is a run or a step of."""
        while item.owner is not None:
            item = self.item(item.owner)
        return self.plan.nodes[item.name]


def members_first(plan: Plan) -> list[Node]:
    """Every node comes after the members of its quorum."""
    members = {node.name: node.rule.members if node.rule else () for node in plan.ordered}
    return [plan.nodes[name] for name in TopologicalSorter(members).static_order()]


def masked(text: str) -> str:
    """The same for all the runs of a fan-out."""
    return _INDEX.sub("[*]", text)


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more


def tally_meter(kind: str, tally: Tally, mandatory: Sequence[str] = (), cancels: bool = False) -> Meter:
    return Meter(
        kind=kind,
        label=f"{tally.needed} of {tally.size}",
        required=tally.needed,
        of=tally.size,
        completed=tally.completed,
        lost=tally.lost,
        agreeing=tally.agreeing,
        verdict=tally.verdict,
        mandatory=list(mandatory),
        cancels=cancels,
    )


def _rule_meter(kind: str, rule: Rule, tally: Tally | None) -> Meter:
    tally = tally or Tally(rule.needed, len(rule.members))
    return tally_meter(kind, tally, sorted(rule.mandatory), rule.cancels)


def _vote_meter(kind: str, rule: VoteQuorum | None, tally: Tally | None) -> Meter:
    written = Tally(rule.required, rule.instances) if rule else Tally(1, 1)
    return tally_meter(kind, tally or written, cancels=bool(rule and rule.on_threshold_reached == "CANCEL"))
