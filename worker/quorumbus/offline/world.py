"""Cases in memory on a virtual clock. Whoever drives it decides when work ends and time passes."""

from collections import deque
from collections.abc import Iterable
from heapq import heappop, heappush
from typing import Any, NamedTuple

from quorumbus.engine.case import Case
from quorumbus.engine.catalog import Catalog
from quorumbus.engine.core import Engine
from quorumbus.engine.plan import Plan
from quorumbus.engine.turn import Effects
from quorumbus.events.commands import read_command
from quorumbus.events.incoming import BadEvent
from quorumbus.events.inputs import Answer, AnyInput, Result
from quorumbus.events.outgoing import Event, HumanTaskNotice, TaskRequest
from quorumbus.values import JsonObject

Address = tuple[str, str]
"""A definition's name and a case's key."""


class Refusal(NamedTuple):
    """What a worker would have sent to the dead letters."""

    time: int
    id: str
    reason: str


class World:
    def __init__(self, plans: Iterable[Plan], now: int) -> None:
        self.catalog = Catalog(plans)
        self.engine = Engine(self.catalog)
        self.now = now
        self.cases: dict[Address, Case] = {}
        self.changes: list[Event[Any]] = []
        """The state topic."""
        self.human_tasks: list[Event[HumanTaskNotice]] = []
        self.refusals: list[Refusal] = []
        self.running: dict[str, TaskRequest] = {}
        """Attempts in flight, local and remote, by token."""
        self.started: deque[TaskRequest] = deque()
        """Attempts that the driver has not taken yet."""
        self._timers: list[tuple[int, Address]] = []
        self._armed: dict[Address, int] = {}

    def publish(self, event: JsonObject) -> None:
        routed, problems = self.catalog.route(event, self.now)
        self.refusals += [Refusal(self.now, event["id"], problem) for problem in problems]
        for message in routed:
            self.submit(message)

    def command(self, event: JsonObject) -> None:
        try:
            self.submit(read_command(event, None, self.now))
        except BadEvent as error:
            self.refusals.append(Refusal(self.now, event["id"], str(error)))

    def answer(self, request: TaskRequest, answer: Answer) -> None:
        self.running.pop(request.token, None)
        self.submit(Result.answering(request, answer, self.now))

    def submit(self, message: AnyInput) -> None:
        """Applies an input, and then every hop and message that follows from it."""
        self._deliver(deque([message]))

    def next_timer(self) -> int | None:
        while self._timers and self._armed.get(self._timers[0][1]) != self._timers[0][0]:
            heappop(self._timers)
        return self._timers[0][0] if self._timers else None

    def fire_next_timer(self) -> None:
        """Moves the clock to the earliest timer, and fires what is due then in that case."""
        if self.next_timer() is not None:
            due, address = heappop(self._timers)
            del self._armed[address]
            self.now = max(self.now, due)
            effects = Effects()
            self.engine.advance(self.cases[address], due, self.now, effects)
            self._deliver(deque(self._absorb(self.cases[address], effects)))

    def _deliver(self, inbox: deque[AnyInput]) -> None:
        while inbox:
            message, effects = inbox.popleft(), Effects()
            case = self.engine.apply(
                self._remembered((message.definition, message.key)), message, self.now, effects
            )
            inbox += self._absorb(case, effects)

    def _remembered(self, address: Address) -> Case | None:
        case = self.cases.get(address)
        if case and case.header.ended is not None:
            retention = self.catalog.versions[case.header.version].retention
            return case if self.now < case.header.ended + retention else None
        return case

    def _absorb(self, case: Case | None, effects: Effects) -> list[AnyInput]:
        if effects.crashes:
            raise effects.crashes[0]
        self.changes += effects.changes
        self.human_tasks += effects.human_tasks
        self.refusals += [Refusal(self.now, message.id, reason) for message, reason in effects.refusals]
        for data in (*effects.starts.values(), *(event.data for _, event in effects.tasks)):
            if isinstance(data, TaskRequest):
                self.running[data.token] = data
                self.started.append(data)
            else:
                self.stop(data.token)
        for token in effects.stops:
            self.stop(token)
        if case:
            self.keep(case)
        return effects.messages

    def stop(self, token: str) -> None:
        """The attempt's answer is no longer wanted."""
        self.running.pop(token, None)

    def keep(self, case: Case) -> None:
        """Takes in a case that is new or has changed."""
        address = (case.header.definition, case.header.key)
        self.cases[address] = case
        case.dirty.clear()
        timer = case.next_timer()
        if timer is None:
            self._armed.pop(address, None)
        elif self._armed.get(address) != timer[0]:
            self._armed[address] = timer[0]
            heappush(self._timers, (timer[0], address))
