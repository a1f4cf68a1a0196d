"""Watches every move that is played, and keeps the simplest position that shows each finding."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from quorumbus import limits
from quorumbus.analysis.checker.stage import ANSWER, FAILURE, HOLDS, SUCCESS, Move, Position
from quorumbus.analysis.history import History
from quorumbus.analysis.reading import masked
from quorumbus.analysis.waits import OpenItem, Wait, Waits
from quorumbus.engine.nodes import BINDING, Node
from quorumbus.engine.quorum import UNREACHABLE
from quorumbus.engine.states import COMPLETED, FAILED, FAULTED, QUORUM_UNREACHABLE, RUNNING
from quorumbus.events.outgoing import StateChange
from quorumbus.offline.assumptions import as_written

_FROM_OUTSIDE = ("event", "condition", "context", "votes", "signal", "channel")
_PROBE_MOVES = 200
Key = TypeVar("Key")


class Witness(NamedTuple):
    rank: tuple[int, ...]
    position: Position


class Bypass(NamedTuple):
    gate: str
    check: str
    guarded: str
    """The binding beneath the gate that the check's failure stopped."""


class Witnesses:
    def __init__(self) -> None:
        self.started: set[str | None] = set()
        self.endless: dict[str, Witness] = {}
        """By what the case waits for."""
        self.waiters: dict[str, list[str]] = {}
        self.bypasses: dict[Bypass, Witness] = {}
        self.fatal: dict[str, Witness] = {}
        self.fullest: Witness | None = None
        """The run in which the most had come and gone well."""
        self.completes = False
        self.faults_unaided = False
        """It can fault with no failure, deadline or assumed condition."""

    def saw_changes(self, position: Position, changes: list[StateChange]) -> None:
        nodes = position.stage.plan.nodes
        for change in changes:
            if change.to == RUNNING and change.item in nodes:
                self.started.add(change.item)
                if position.failures or position.has_expired:
                    for bypass in _bypasses(position, nodes[change.item]):
                        if _improves(self.bypasses, bypass, rank := _rank(position)):
                            self.bypasses[bypass] = Witness(rank, next(position.forks()))

    def saw_position(self, position: Position) -> None:
        if position.flights or position.stage.single_timers(position.case):
            return  # it will move by itself
        state = position.case.header.state
        self.completes |= state == COMPLETED
        rank = (len(position.failures), position.has_expired, -len(position.spent), state == RUNNING)
        if self.fullest is None or rank < self.fullest.rank:
            self.fullest = Witness(rank, next(position.forks()))
        if state == FAULTED and not position.has_expired:
            self._saw_fault(position)
        elif state == RUNNING:
            self._saw_rest(position)

    def _saw_fault(self, position: Position) -> None:
        is_unaided = not (position.stage.holding or any(kind == HOLDS for kind, _ in position.spent))
        self.faults_unaided |= is_unaided and not position.failures
        if len(position.failures) != 1:
            return
        name, rank = masked(position.failures[0]), _rank(position)
        if _improves(self.fatal, name, rank) and (
            _is_cause(position) or (is_unaided and not self.faults_unaided)
        ):
            self.fatal[name] = Witness(rank, next(position.forks()))

    def _saw_rest(self, position: Position) -> None:
        waiters: dict[str, list[str]] = {}
        for entry in Waits(position.stage.plan, position.case, position.now).open_items():
            for wait in entry.waits:
                if wait.kind in _FROM_OUTSIDE and not entry.companion and not wait.text.startswith("or else"):
                    waiters.setdefault(_cause(position, entry, wait), []).append(masked(entry.item))
        waiters = waiters or {"": []}
        rank = (len(position.failures), position.has_expired, len(waiters), position.depth)
        better = [cause for cause in waiters if _improves(self.endless, cause, rank)]
        if better and _outlasts_its_ticks(position):
            witness = Witness(rank, next(position.forks()))
            for cause in better:
                if _improves(self.endless, cause, rank):
                    self.endless[cause], self.waiters[cause] = witness, list(dict.fromkeys(waiters[cause]))


def finish_work(position: Position) -> None:
    """Lets the work in flight, and all that follows from it, succeed."""
    for _ in range(_PROBE_MOVES):
        move = next((move for move in position.stage.moves(position) if move.kind == ANSWER), None)
        if move is None:
            return
        position.stage.play(position, move)


def _rank(position: Position) -> tuple[int, ...]:
    return len(position.failures), position.has_expired, position.depth


def _improves(best: dict[Key, Witness], key: Key, rank: tuple[int, ...]) -> bool:
    return rank < best[key].rank if key in best else len(best) < limits.CHECK_FINDINGS


def _cause(position: Position, entry: OpenItem, wait: Wait) -> str:
    """The same however far a vote has come, and with assumed conditions as they were written."""
    if wait.kind != "votes":
        return as_written(wait.text, position.stage.assumptions)
    proposal = position.case.ballots[wait.names[0]].notice.proposal
    return (
        f"votes on a proposal of the type {proposal.type}" if proposal else f"votes on {masked(entry.item)}"
    )


def _outlasts_its_ticks(position: Position) -> bool:
    """Whether nothing but repeatable bindings moves when every schedule has had its turn."""
    if not position.case.timers:
        return True
    stage, probe = position.stage, next(position.forks())
    stage.skip_to(probe, max(due for due, _ in probe.case.timers.values()))
    for _ in range(_PROBE_MOVES):
        if flight := next(iter(probe.flights.values()), None):
            stage.play(probe, Move(ANSWER, flight.item, SUCCESS, flight))
        elif timers := stage.single_timers(probe.case):
            stage.skip_to(probe, min(probe.case.timers[name][0] for name in timers))
        else:
            break
    once = (node.name for node in stage.plan.ordered if not node.repeatable)
    return probe.case.header.state == RUNNING and all(
        probe.case.items[name].state == position.case.items[name].state for name in once
    )


def _is_cause(position: Position) -> bool:
    """Whether the case's fault goes back to the one failure that was played."""
    if position.case.header.failure is None:
        return False
    messages = (link.message or "" for link in History(position.stage.plan, position.case).faults()[0].chain)
    return any(FAILURE in message or message.startswith("rejected by") for message in messages)


def _bypasses(position: Position, gate: Node) -> Iterator[Bypass]:
    """A gate's own members may fail: that is what a threshold is for. What guards them is another matter."""
    if gate.kind != BINDING or gate.rule is None:
        return
    nodes, case = position.stage.plan.nodes, position.case
    beneath, seen = list(gate.rule.members), set(gate.rule.members)
    for name in beneath:
        node, tally = nodes[name], case.tallies.get(name)
        if node.rule is None or (node.kind == BINDING and case.items[name].state == COMPLETED):
            continue
        beneath += [member for member in node.rule.members if member not in seen]
        seen.update(node.rule.members)
        if node.kind != BINDING or tally is None or tally.verdict != UNREACHABLE:
            continue
        for check in map(case.items.__getitem__, node.rule.members):
            is_passed_on = check.reason == QUORUM_UNREACHABLE and check.started is None
            had_failed = check.state in FAILED and check.change < case.items[gate.name].begun
            if had_failed and not is_passed_on and check.name not in gate.rule.members:
                yield Bypass(gate.name, check.name, name)
