"""Tries every order of moves or, where there are too many, a sample of orders.

Effort is counted in moves, weighed by the case's size, and never in time, so a result always repeats.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from itertools import chain, combinations, islice, product
from random import Random

from quorumbus import limits
from quorumbus.analysis.checker.likeness import likeness
from quorumbus.analysis.checker.stage import (
    ANSWER,
    LAST_MOMENT,
    LINGER,
    TIMER,
    EngineFault,
    Move,
    Position,
    Stage,
)
from quorumbus.analysis.checker.unknowns import AT, START, Unknowns
from quorumbus.analysis.checker.witnesses import Witnesses
from quorumbus.definition.fields import Retry, spellings
from quorumbus.definition.model import Capability, ExecutionPolicy
from quorumbus.definition.schedules import next_tick
from quorumbus.definition.structure import models_in
from quorumbus.engine.plan import Plan
from quorumbus.engine.states import RUNNING

_TIMED_KEYS = {"timeout", "timeoutMs", "delay", "after", "expiresIn", "expiresInExpression", "schedule"}
_MOST_CONDITIONS = 8
"""For trying all their combinations."""
_RANDOM_WALKS = 400
_TICKS_A_WALK = 5

Chooser = Callable[[Position, Iterator[Move]], Move | None]


class Search:
    def __init__(self, plan: Plan) -> None:
        self.found = Witnesses()
        self.positions = self.walks = 0
        self.engine_faults: set[str] = set()
        self._plan, self._unknowns = plan, Unknowns(plan.definition)
        self._stages: dict[tuple[frozenset[str], str], Stage] = {}
        self._size = len(plan.ordered) + sum(len(node.program.ops) for node in plan.ordered if node.program)
        self._races = _timed_parts(plan) > 1
        """Two timers can change places, if what arms one of them comes late."""
        self._starts = [START, *(self._last_starts() if self._races else ())]
        self._effort = float(limits.CHECK_EFFORT)
        self.exhausted = self._try_all() and not self.engine_faults
        if not self.exhausted:
            self._effort = limits.CHECK_EFFORT
            self._sample()

    def _try_all(self) -> bool:
        """Breadth first, so that the first example of anything is a shortest one."""
        conditions = self._unknowns.conditions
        if len(conditions) > _MOST_CONDITIONS:
            return False
        subsets = (frozenset(s) for n in range(len(conditions) + 1) for s in combinations(conditions, n))
        queue: deque[Position] = deque()
        for holding, key, start in product(subsets, self._unknowns.keys, self._starts):
            queue.append(Position(self._stage(holding, key), start, start))
            if self._effort < 0:
                return False
        seen: set[Hashable] = set()
        passed_over: set[str] = set()
        fired: set[str] = set()
        while queue:
            position = queue.popleft()
            for move, fork in zip(self._moves(position), position.forks(), strict=False):
                if self._effort < 0:
                    return False
                if move.kind == TIMER:
                    due = position.stage.horizon(position.case)
                    fired.update(
                        _kind(name) for name, timer in position.case.timers.items() if timer[0] == due
                    )
                if not self._play(fork, move, 1.5 + self._held(fork) / 8):
                    continue
                if (known := likeness(fork)) not in seen:
                    seen.add(known)
                    self.positions += 1
                    self._look(fork)
                    queue += [fork] * (fork.case.header.state == RUNNING)
                elif move.kind == TIMER and len(fork.stage.single_timers(fork.case)) < len(fork.case.timers):
                    passed_over.update(
                        map(_kind, fork.case.timers)
                    )  # ticks led in a circle before these came
        return passed_over <= fired

    def _sample(self) -> None:
        """A run in which all goes well, that run with each one thing failing or missing, then chance."""
        random, unknowns = Random(0), self._unknowns
        enabling = frozenset(text for text in unknowns.conditions if not unknowns.of_context.get(text))
        moves = self._walk(enabling, _withholding(None), random)
        subjects = {(move.kind == ANSWER, move.subject): None for move in moves if move.kind != TIMER}
        trials = [(enabling - {text}, _withholding(text)) for text in sorted(enabling)]
        for is_work, subject in subjects:
            trials.append((enabling, self._failing(subject) if is_work else _withholding(subject)))
        random.shuffle(trials)
        for number in range(len(trials) + _RANDOM_WALKS):
            if self._effort < 0:
                return
            if number < len(trials):
                self._walk(*trials[number], random)
            else:
                likely = random.choice((0.2, 0.5, 0.9))
                holding = frozenset(text for text in unknowns.conditions if random.random() < likely)
                self._walk(holding, _by_chance(random), random, random.choice(self._starts))

    def _walk(
        self, holding: frozenset[str], choose: Chooser, random: Random, start: int = START
    ) -> list[Move]:
        self.walks += 1
        position = Position(self._stage(holding, random.choice(self._unknowns.keys)), start, start)
        played: list[Move] = []
        ticks = 0
        while (
            self._effort > 0 and ticks < _TICKS_A_WALK and (move := choose(position, self._moves(position)))
        ):
            ticks += move.kind == TIMER and not position.stage.single_timers(position.case)
            if not self._play(position, move, 0.4):
                break
            played.append(move)
            self._look(position)
        return played

    def _failing(self, item: str) -> Chooser:
        """Hurries the item and all that it requires, fails it, and lets the rest go well."""
        beneath, hurried = [item], {item}
        for name in beneath:
            node = self._plan.nodes.get(name)
            members = set(node.rule.members if node and node.rule else ()) - hurried
            beneath += sorted(members)
            hurried |= members

        def choose(position: Position, moves: Iterator[Move]) -> Move | None:
            first = next(moves, None)
            if position.failures or first is None or first.kind != ANSWER:
                return first
            urgent = (
                m for m in chain([first], moves) if m.subject in hurried and m.fails == (m.subject == item)
            )
            return next(urgent, first)

        return choose

    def _moves(self, position: Position) -> Iterator[Move]:
        stage = position.stage
        for move in stage.moves(position) if position.case else stage.first_moves():
            self._effort -= 0.01
            if move.kind != LINGER or self._races:
                yield move

    def _play(self, position: Position, move: Move, effort: float) -> bool:
        try:
            changes = position.stage.play(position, move)
        except EngineFault as fault:
            self.engine_faults.add(str(fault))
            return False
        self._effort -= effort + (len(changes) + len(position.case.frames) / 50) / 10
        self.found.saw_changes(position, changes)
        return True

    def _look(self, position: Position) -> None:
        self._effort -= 0 if position.flights else len(self._plan.ordered) / 8
        self.found.saw_position(position)

    def _held(self, position: Position) -> int:
        """How much there is to copy and compare."""
        return len(position.case.items) + len(position.case.frames) if position.case else 0

    def _stage(self, holding: frozenset[str], key: str) -> Stage:
        if (holding, key) not in self._stages:
            self._effort -= 5 + self._size
            self._stages[holding, key] = Stage(self._plan, self._unknowns, holding, key)
        return self._stages[holding, key]

    def _last_starts(self) -> list[int]:
        """A case may start just before any fixed time."""
        ticks = {
            next_tick(*node.cron, START) if node.cron else AT
            for node in self._plan.ordered
            if node.cron or node.at
        }
        return sorted(tick - LAST_MOMENT for tick in ticks if tick)


def _withholding(subject: str | None) -> Chooser:
    """All goes well, but one event, signal, vote or condition never comes."""
    return lambda _, moves: next(
        (m for m in moves if not m.fails and (m.kind == ANSWER or m.subject != subject)), None
    )


def _by_chance(random: Random) -> Chooser:
    risk = random.choice((0.02, 0.1, 0.4))

    def choose(_: Position, moves: Iterator[Move]) -> Move | None:
        choices = list(islice(moves, 200))
        weights = [risk if move.fails or move.kind in (TIMER, LINGER) else 1 for move in choices]
        return random.choices(choices, weights)[0] if choices else None

    return choose


def _timed_parts(plan: Plan) -> int:
    parts = (model for _, model in models_in(plan.spec))
    return sum(
        2 if isinstance(model, Capability | ExecutionPolicy) else 1  # several calls may share it
        for model in parts
        for name, keys in spellings(type(model)).items()
        if keys[0] in _TIMED_KEYS and getattr(model, name) is not None and not isinstance(model, Retry)
    )


def _kind(timer: str) -> str:
    """A timer's name without the number of its frame."""
    return timer.rstrip("0123456789") if timer.startswith("frame:") else timer
