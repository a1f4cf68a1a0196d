"""What each open item of a case waits for, since when, and until when at most."""
# ruff: noqa: RUF012  (msgspec copies empty defaults)

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from quorumbus.analysis.reading import Meter, Reading, Shown, listed, members_first, tally_meter
from quorumbus.definition.expressions import ExpressionError
from quorumbus.engine import ballots, calls, ending, targets, triggers
from quorumbus.engine.case import Case
from quorumbus.engine.lifecycle import target_tally_key
from quorumbus.engine.nodes import BINDING, COMPOUND, Node
from quorumbus.engine.plan import Plan
from quorumbus.engine.quorum import MET
from quorumbus.engine.records import Call, Frame, Item
from quorumbus.engine.states import OPEN, PENDING, RUNNING
from quorumbus.engine.steps import machine
from quorumbus.engine.steps.joins import Join
from quorumbus.engine.steps.messaging import Select
from quorumbus.engine.steps.waits import Permit
from quorumbus.engine.turn import Effects, Turn
from quorumbus.times import format_instant


class Wait(Shown):
    kind: str
    """event, schedule, context, condition, scope, members, turn, cascade, capability, back-off, votes,
    child, runs, steps, permit, signal, channel or time."""
    text: str
    """Reads on from "waits for"."""
    names: list[str] = []
    """What `text` names: event types, members, signals, the ballot, or a child's definition and key."""


class Deadline(Shown):
    at: str
    source: str


class OpenItem(Shown):
    item: str
    kind: str
    """binding, compound, group, milestone, run or step."""
    state: str
    since: str
    waits: list[Wait]
    deadline: Deadline | None
    quorum: Meter | None = None
    companion: bool = False
    """It does not hold the case open."""
    count: int = 1
    """Above 1 for runs that wait alike, which `item` then names with [*]."""


Bound = tuple[int, str]
"""A deadline and its source."""


class Waits(Reading):
    case: Case

    def __init__(self, plan: Plan, case: Case, now: int) -> None:
        super().__init__(plan, case)
        self._turn = Turn(plan, case, now, Effects())
        self._bounds: dict[str, Bound | None] = {}
        self._enforcers = [
            (due, f"the deadline {node.name}")
            for node in plan.ordered
            if node.enforcer and self._is_unguarded(node) and (due := self._due(triggers.TICK, node.name))
        ]
        self._leaves: dict[str, list[Frame]] = defaultdict(list)
        """The frames that wait, by the key of the innermost item around them."""
        self._inner_steps: dict[str, list[str]] = defaultdict(list)
        parents = {frame.parent for frame in case.frames.values()}
        for frame in sorted(case.frames.values(), key=lambda frame: (frame.op, frame.id)):
            if frame.id not in parents:
                self._leaves[self._key_around(frame)].append(frame)
            if frame.parent and (key := self._key_around(frame)) != (outer := self._key_around(frame, 1)):
                self._inner_steps[outer].append(self.items[key].name)

    def open_items(self) -> Iterator[OpenItem]:
        """Declared items in the file's order, then fan-out runs and steps."""
        found = {}
        for node in members_first(self.plan):
            if (item := self.item(node.name)).state in OPEN:
                found[node.index] = self._describe(node, node.name, item)
        yield from (found[index] for index in sorted(found))
        inner = [pair for pair in self.items.items() if pair[1].owner is not None and pair[1].state in OPEN]
        for key, item in sorted(inner, key=lambda pair: pair[1].change):
            if not item.name.endswith("?"):
                yield self._describe(self.node_of(item), key, item)
        for node in self.plan.ordered:
            if node.program and not node.fans_out and self.item(node.name).state == RUNNING:
                for step in node.program.steps.values():
                    if (name := step.item_name(node.name)) not in self.runs and not name.endswith("?"):
                        yield self._describe(node, name, Item(name, owner=node.name, op=step.index))

    def _describe(self, node: Node, key: str, item: Item) -> OpenItem:
        is_declared = item.owner is None
        if item.state == RUNNING:
            waits = list(self._of_running(node, key, item))
        elif is_declared:
            waits = list(self._of_pending(node, item))
        else:
            waits = [Wait(kind="steps", text="the steps before it")]
        if not waits or any(item.name == v.fault or key in v.cancel for v in self.case.header.pending):
            waits = [Wait(kind="cascade", text="the threshold evaluator, to act on a decided quorum")]
        bound = self._bounds[key] = self._bound(node, key, item, waits)
        ballot = self._ballot_of(item)
        since = item.started or item.fired or self.item(item.owner or node.name).started
        since = self.case.ballots[ballot].opened if ballot else since or self.case.header.started
        return OpenItem(
            item=item.name or self.plan.name,
            kind=node.kind if is_declared else "run" if item.op is None else "step",
            state=item.state,
            since=format_instant(since),
            waits=waits,
            deadline=bound and Deadline(at=format_instant(bound[0]), source=bound[1]),
            quorum=self._meter(node, item, ballot),
            companion=not node.participant,
        )

    def _meter(self, node: Node, item: Item, ballot: str | None) -> Meter | None:
        if ballot:
            kind = "gate" if self.case.ballots[ballot].call else "votes"
            return tally_meter(kind, self.tallies[target_tally_key(ballot)])
        if item.op is not None and node.program:
            join = node.program.steps[item.name.rpartition("/")[2]].join
            return self.join_meter(node.name, join) if join else None
        if item.owner is not None:
            return None
        return self.target_meter(node) if node.fans_out and item.state == RUNNING else self.own_meter(node)

    def _of_pending(self, node: Node, item: Item) -> Iterator[Wait]:
        if node.kind == BINDING and item.fired is None and not node.on_scope:
            yield self._for_trigger(node)
        if node.compound and self.item(node.compound.name).state == PENDING:
            name = node.compound.name
            yield Wait(kind="scope", text=f"the compound {name} to start", names=[name])
        if node.rule and node.kind != COMPOUND:
            yield from self._for_members(node)
        if node.when and not self._holds(node):
            yield Wait(kind="condition", text=f"`{node.when.source.strip()}` to hold")
        if node.lane is not None and (holder := self.case.header.lanes.get(node.lane)):
            yield Wait(kind="turn", text=f"its turn, after {holder}", names=[holder])

    def _for_trigger(self, node: Node) -> Wait:
        if node.trigger:
            spec = node.trigger.spec
            limits = ((" from ", spec.source), (" about ", spec.subject), (" where ", spec.filter))
            detail = "".join(word + value.strip() for word, value in limits if value)
            return Wait(kind="event", text=f"the event {spec.type}{detail}", names=[spec.type])
        if due := self._due(triggers.TICK, node.name):
            return Wait(kind="schedule", text=f"its schedule, at {format_instant(due)}")
        if node.at:
            return Wait(kind="context", text=f"`{node.at.source.strip()}` to give a time")
        if node.change_filter:
            return Wait(
                kind="context", text=f"a context in which `{node.change_filter.source.strip()}` holds"
            )
        if node.on_change:
            return Wait(kind="context", text="a change of the context")
        return Wait(kind="schedule", text="its schedule, which has no tick left")

    def _for_members(self, node: Node) -> Iterator[Wait]:
        meter = self.own_meter(node)
        if node.rule and meter and meter.verdict is None:
            names = [name for name in node.rule.members if self.item(name).state in OPEN]
            mandatory = [name for name in meter.mandatory if self.item(name).state in OPEN]
            text = f"{max(_missing(meter), len(mandatory))} of {listed(names)} to complete"
            text += f" and agree on `{node.rule.agree_on.source}`" if node.rule.agree_on else ""
            text += f" (mandatory: {listed(mandatory)})" if mandatory else ""
            yield Wait(kind="members", text=text, names=names)

    def _of_running(self, node: Node, key: str, item: Item) -> Iterator[Wait]:
        if node.kind != BINDING:
            yield from self._for_members(node)
            if node.exit:
                yield Wait(kind="condition", text=f"or else `{node.exit.source.strip()}` to hold")
        elif node.fans_out and item.owner is None:
            if (meter := self.target_meter(node)) and meter.of and meter.verdict != MET:
                still_open = meter.of - meter.completed - meter.lost
                yield Wait(
                    kind="runs", text=f"{_missing(meter):,} of its {still_open:,} open runs to complete"
                )
        elif call := self.case.calls.get(str(item.call)):
            yield self._for_call(call)
        elif item.child and node.binding and node.binding.sub_case:
            child = node.binding.sub_case.name
            yield Wait(kind="child", text=f"the {child} case {item.child}", names=[child, item.child])
        elif ballot := self._ballot_of(item):
            yield self._for_votes(ballot)
        if steps := list(dict.fromkeys(self._inner_steps.get(key, ()))):
            yield Wait(kind="steps", text=f"the step{'s' * (len(steps) > 1)} {listed(steps)}", names=steps)
        yield from {wait.text: wait for wait in map(self._for_frame, self._leaves.get(key, ()))}.values()

    def _for_call(self, call: Call) -> Wait:
        if call.ballot:
            return self._for_votes(call.ballot)
        text = calls.waiting_for(call)
        if due := self._due(calls.BACKOFF, call.id):
            return Wait(kind="back-off", text=f"{text} (at {format_instant(due)})", names=[call.capability])
        text += ", on a remote worker" if call.remote else ""
        text += f" (attempt {call.attempt}, after: {call.last_error})" if call.last_error else ""
        return Wait(kind="capability", text=text, names=[call.capability])

    def _for_votes(self, name: str) -> Wait:
        ballot = self.case.ballots[name]
        notice, missing = ballot.notice, ballot.notice.quorum.required - ballot.notice.quorum.completed
        barred = [*(notice.exclude_users or ()), *(v.voter for v in ballot.votes if not ballot.same_assignee)]
        voters = [user for user in notice.candidate_users or () if user not in barred]
        voters += [f"the group {group}" for group in notice.candidate_groups or ()]
        who = listed(voters) or "anyone"
        who += f" except {listed(barred)}" if barred and (notice.candidate_groups or not voters) else ""
        text = f'{missing} vote{"s" * (missing > 1)} on "{notice.title}", from {who}'
        return Wait(kind="votes", text=text, names=[name])

    def _for_frame(self, frame: Frame) -> Wait:
        if call := self.case.calls.get(str(frame.call)):
            return self._for_call(call)
        op = machine.op_of(self._turn, frame)
        text, kind, names = op.waiting_for(self._turn, frame), "time", []
        if isinstance(op, Permit):
            kind, names = "permit", [op.name]
            text += f", held by {holders}" if (holders := self._holders.get(op.key(frame))) else ""
        elif isinstance(op, Join):
            keys = zip(op.members, op.keys(frame.owner, frame.scopes), strict=True)
            kind, names = "members", [s.item_name(frame.owner) for s, k in keys if self.item(k).state in OPEN]
        elif isinstance(op, Select):
            names = [branch.signal for branch in op.branches if branch.signal]
            kind = "signal" if names else "channel"
        elif due := self._due(machine.TIMER, frame.id):
            text += f" (until {format_instant(due)})"
        return Wait(kind=kind, text=text, names=names)

    @cached_property
    def _holders(self) -> dict[str, str]:
        """For each semaphore, the steps that hold its permits."""
        return {
            key: listed(list(dict.fromkeys(machine.label_of(self._turn, frame) for frame in frames.values())))
            for key, frames in self.case.frame_index.holders.items()
        }

    def _bound(self, node: Node, key: str, item: Item, waits: list[Wait]) -> Bound | None:
        bounds = [
            (self._due(ending.CASE_TIMEOUT, ""), "the case's timeout"),
            (self.case.header.deadline, "the parent case's deadline"),
            (self._due(triggers.WAIT, node.name), "requires.timeout"),
            (self._due(targets.TIMEOUT, node.name), f"the timeout of {node.name or 'the scenario'}"),
            *(self._enforcers if node.participant and not node.enforcer else ()),
        ]
        if ballot := self._ballot_of(item):
            bounds.append((self._due(ballots.EXPIRY, ballot), "the vote's expiry"))
        if item.op is not None and (frame := self.case.frames.get(str(item.frame))):
            bounds.append((frame.deadline, "a step's timeout"))
        if (leaves := self._leaves.get(key)) and key not in self._inner_steps:
            ends = [self._end_of(frame) for frame in leaves]
            bounds.append((max(ends) if all(ends) else None, "a step's timeout"))
        if item.owner is None and [wait.kind for wait in waits] == ["members"]:
            of_members = [self._bounds.get(name) for name in waits[0].names]
            if of_members and all(of_members):
                bounds.append((max(bound[0] for bound in of_members if bound), "its members' deadlines"))
        armed = ((due, source) for due, source in bounds if due is not None)
        return min(armed, key=lambda bound: bound[0], default=None)

    def _end_of(self, frame: Frame) -> int:
        """When a step's wait is over at the latest, or 0."""
        call = self.case.calls.get(str(frame.call))
        expiry = self._due(ballots.EXPIRY, call.ballot) if call else None
        after = self._due(machine.TIMER, frame.id) if frame.waits else None
        return min(filter(None, (frame.deadline, expiry, after)), default=0)

    def _key_around(self, frame: Frame, outwards: int = 0) -> str:
        frame = self.case.frames[str(frame.parent)] if outwards else frame
        while frame.step and self.items[frame.step].name.endswith("?"):
            frame = self.case.frames[str(frame.parent)]
        return frame.step or frame.owner

    def _ballot_of(self, item: Item) -> str | None:
        call = self.case.calls.get(str(item.call))
        name = (call and call.ballot) or item.name
        ballot = self.case.ballots.get(name)
        return name if ballot and ballot.notice.verdict is None else None

    def _is_unguarded(self, node: Node) -> bool:
        in_scope = node.compound is None or self.item(node.compound.name).state == RUNNING
        meter = self.own_meter(node)
        return in_scope and (meter is None or meter.verdict == MET) and (not node.when or self._holds(node))

    def _holds(self, node: Node) -> bool:
        try:
            return node.when is not None and triggers.holds(self._turn, node.when)
        except ExpressionError:
            return False

    def _due(self, kind: str, subject: object) -> int | None:
        timer = self.case.timers.get(f"{kind}:{subject}")
        return timer[0] if timer else None


def _missing(meter: Meter) -> int:
    return (meter.required or 0) - (meter.completed if meter.agreeing is None else meter.agreeing)
