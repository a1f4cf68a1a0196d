"""Plays a script against the engine."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import Any

from quorumbus.engine.plan import Plan
from quorumbus.events.incoming import read_json
from quorumbus.events.inputs import Answer
from quorumbus.events.outgoing import Event, Proposal, TaskRequest
from quorumbus.offline.assumptions import assuming, flags
from quorumbus.offline.script import Script, ScriptedInput, Work
from quorumbus.offline.world import World
from quorumbus.times import parse_duration, parse_instant

_DEFAULT_WORK = [Work()]


class Simulation:
    """At one instant, inputs come first, then the ends of work, then timers."""

    def __init__(self, plans: Sequence[Plan], script: Script, world: World | None = None) -> None:
        plans = assuming(plans, script.assume) if script.assume else plans
        self.start = parse_instant(script.start)
        self.world = world or World(plans, self.start)
        self._script = script
        self._until = self.start + parse_duration(script.until)
        self._default_definition = plans[0].name
        timed = (
            (self.start + parse_duration(entry.at), n, entry) for n, entry in enumerate(script.inputs, 1)
        )
        self._inputs = deque(sorted(timed, key=lambda entry: entry[:2]))
        self._work: list[tuple[int, int, TaskRequest, Work]] = []
        self._item_names = {plan.name: item_names(plan) for plan in plans}
        self._order = count()
        self._calls: Counter[tuple[str, str, str]] = Counter()

    def run(self) -> World:
        """Plays to the end, and leaves the state topic in `world.changes`."""
        while self._step():
            pass
        return self.world

    def stream(self) -> Iterator[Event[Any]]:
        """Plays to the end, handing over the state topic as it grows."""
        while self._step():
            yield from self.world.changes
            self.world.changes.clear()

    def _step(self) -> bool:
        if (upcoming := self._upcoming()) is None:
            return False
        self.world.now, action = upcoming
        action()
        return True

    def _upcoming(self) -> tuple[int, Callable[[], None]] | None:
        world = self.world
        while world.started:
            self._begin_work(world.started.popleft())
        while self._work and self._work[0][2].token not in world.running:
            heappop(self._work)
        choices = [
            (self._inputs[0][0] if self._inputs else None, self._take_input),
            (self._work[0][0] if self._work else None, self._end_work),
            (world.next_timer(), world.fire_next_timer),
        ]
        due = [(max(time, world.now), action) for time, action in choices if time is not None]
        first = min(due, key=lambda choice: choice[0], default=None)
        return first if first and first[0] <= self._until else None

    def _take_input(self) -> None:
        _, number, entry = self._inputs.popleft()
        self._send(entry, f"input-{number}")

    def _send(self, entry: ScriptedInput, input_id: str) -> None:
        if entry.holds and entry.update:
            update = entry.update.model_copy(update={"data": entry.update.data | flags(entry.holds)})
            entry = entry.model_copy(update={"update": update})
        if command := entry.command(self._default_definition):
            self.world.command(command.to_event("/simulation", input_id))
        else:
            defaults = {"specversion": "1.0", "id": input_id, "source": "/simulation"}
            self.world.publish(read_json(defaults | flags(entry.holds) | (entry.event or {})))

    def _begin_work(self, request: TaskRequest) -> None:
        names = [request.name]
        if request.name.endswith("]"):
            names.append(request.name.rpartition("[")[0])  # a fan-out's runs share their binding's entry
        candidates = [*(key for name in names for key in (f"{request.key}:{name}", name))]
        candidates.insert(0, f"{request.key}:{request.name}:{request.capability}")
        if request.capability not in self._item_names[request.definition]:  # else that entry is the item's
            candidates.append(request.capability)
        scripted = self._script.work
        calls = next((scripted[key] for key in candidates if key in scripted), _DEFAULT_WORK)
        work = calls[min(self._calls_before(request), len(calls) - 1)]
        if not work.hangs:
            heappush(
                self._work, (self.world.now + parse_duration(work.takes), next(self._order), request, work)
            )

    def _calls_before(self, request: TaskRequest) -> int:
        caller = (request.definition, request.key, f"{request.name} {request.capability}")
        self._calls[caller] += 1
        return self._calls[caller] - 1

    def _end_work(self) -> None:
        _, _, request, work = heappop(self._work)
        proposal = Proposal(**dict(work.propose)) if work.propose else None
        output = request.input if work.echo else work.output
        self.world.answer(request, Answer(output, work.error, work.permanent, work.reject, proposal))


def item_names(plan: Plan) -> set[str]:
    programs = ((node.name, node.program) for node in plan.ordered if node.program)
    return {
        *plan.nodes,
        *(step.item_name(name) for name, program in programs for step in program.steps.values()),
    }
