"""The engine's scenarios through real Kafka and Redis, which must give the same events as a simulation.

The simulation is recorded, and its inputs and answers are then given to one worker in the same order. Timers
are real, so a scenario is left out if they are too long to wait for, or too close to call.
"""

import asyncio
import json
import re
from collections import defaultdict
from contextlib import nullcontext
from typing import NamedTuple

from msgspec.structs import asdict
from quorumbus import App, Permanent, Reject, values
from quorumbus.bus.base import Outgoing
from quorumbus.client.records import command_record
from quorumbus.definition.model import Definition
from quorumbus.engine.plan import Plan
from quorumbus.events.commands import Result
from quorumbus.offline.simulation import Simulation
from quorumbus.offline.world import World
from quorumbus.times import parse_instant

from tests.engine.invariants import check_state_topic
from tests.engine.scenario import Scenario, read_scenarios
from tests.engine.steps.step_scenarios import SCENARIOS as STEP_SCENARIOS
from tests.engine.support import plans_of, script_of
from tests.integration.live import until

LONGEST = 6000
MARGIN = 2000
"""How long before a timer an input or an answer must come, to be first on a busy machine too."""


class Move(NamedTuple):
    at: int
    kind: str
    content: object
    changes: int
    """On the state topic, once it has been made."""


class Recording(World):
    def __init__(self, plans, script):
        super().__init__(plans, parse_instant(script.start))
        self.start, self.moves, self.is_close = self.now, [], False
        Simulation(plans, script, self).run()

    def publish(self, event):
        self._record("event", event, super().publish, event)

    def command(self, event):
        self._record("command", event, super().command, event)

    def answer(self, request, answer):
        self._record("answer", (request, answer), super().answer, request, answer)

    def fire_next_timer(self):
        self._record("timer", None, super().fire_next_timer)

    def _record(self, kind, content, action, *arguments):
        dues = sorted(due for case in self.cases.values() for due, _ in case.timers.values())
        rivals = dues[1:] if kind == "timer" else dues
        self.is_close |= bool(rivals) and rivals[0] - self.now < MARGIN
        action(*arguments)
        self.moves.append(Move(self.now - self.start, kind, content, len(self.changes)))


class Performance:
    """A scenario under names and event sources of its own, so that all can share a worker."""

    def __init__(self, number, scenario):
        self.scenario, self.tag = scenario, f"s{number}-"
        # Outputs can hold times, so they are compared with the simulation's instead.
        self.scenario_without_outputs = Scenario("", scenario.data | {"outputs": {}})
        self.plans = [self._renamed(plan) for plan in plans_of(scenario.definitions)]
        script = values.copy(scenario.script)
        for kind, given in (pair for entry in script.get("inputs", ()) for pair in entry.items()):
            if kind == "event":
                given["source"] = self.tag + given.get("source", "/simulation")
            elif kind != "at" and "definition" in given:
                given["definition"] = self.tag + given["definition"]
        text = values.encode(script)
        for plan in self.plans:  # children's keys hold their parents' names
            name = plan.name.removeprefix(self.tag)
            text = re.sub(f'(?<=["/]){name}/(?=K|L|{name})'.encode(), f"{plan.name}/".encode(), text)
        self.recording = Recording(self.plans, script_of(values.decode(text)))
        self.events = []

    def _renamed(self, plan):
        def rename(part):
            for key in part.keys() & {"cloudEvent", "cancelOn"}:
                trigger = part[key] if isinstance(part[key], dict) else {"type": part[key]}
                mine = f'(.source | startswith("{self.tag}")) and ({trigger.get("filter", "true")})'
                part[key] = trigger | {"filter": mine}
                if "source" in trigger:
                    part[key]["source"] = self.tag + trigger["source"]
            if "subCase" in part:
                part["subCase"]["name"] = self.tag + part["subCase"]["name"]
            return part

        data = json.loads(plan.definition.model_dump_json(exclude_unset=True), object_hook=rename)
        return Plan(Definition.model_validate(data | {"name": self.tag + plan.name}))

    @property
    def is_timed(self):
        return any(move.kind == "timer" for move in self.recording.moves)

    @property
    def fits_a_real_clock(self):
        names_times = re.search(
            r'"(retention|cron|at)"',
            "".join(p.definition.model_dump_json(exclude_unset=True) for p in self.plans),
        )
        too_long = self.is_timed and self.recording.moves[-1].at > LONGEST
        return not (names_times or too_long or self.recording.is_close or "until" in self.scenario.script)

    async def play(self, live, worker, answers):
        last = 0
        for move in self.recording.moves:
            if self.is_timed and move.kind != "timer":
                await asyncio.sleep((move.at - last) / 1000)
            last = move.at
            if move.kind == "event":
                await live.client.send_records(
                    [Outgoing(live.topics.events, None, [values.encode(move.content)])]
                )
            elif move.kind == "command":
                await live.client.send_records([command_record(move.content, live.topics)])
            elif move.kind == "answer":
                await self._answer(live, answers, *move.content)
            await until(lambda move=move: len(self.events) >= move.changes, 30)
            if move.kind != "timer":
                await live.taken(worker)

    async def _answer(self, live, answers, request, answer):
        plan = next(plan for plan in self.plans if plan.name == request.definition)
        if plan.policies.used[request.capability].capability.remote:
            fields = asdict(answer) | (
                {"output": None} if answer.error or answer.reject or answer.propose else {}
            )
            await live.client.send(Result(request.definition, request.key, request.token, **fields))
        else:
            call = await until(
                lambda: answers.pop((request.idempotency_key, request.run, request.attempt), None), 30
            )
            call.set_result(answer)
            await asyncio.sleep(0.005)

    def check(self):
        check_state_topic(self.events)
        assert self._story(self.events) == self._story(values.copy(self.recording.changes))
        untagged = values.encode(self.events).replace(self.tag.encode(), b"").replace(b"RuntimeError: ", b"")
        self.scenario_without_outputs.check_states(values.decode(untagged), timed=False)

    def _story(self, events):
        cases = defaultdict(list)
        for event in events:
            text = values.encode(event["data"]).decode().replace("RuntimeError: ", "")
            cases[event["source"]].append(re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME", text))
        return dict(cases)


def scripted_app(plans, answers):
    async def handler(task):
        call = answers[task.idempotency_key, task.run, task.attempt] = asyncio.Future()
        answer = await call
        if answer.reject:
            raise Reject(answer.reject)
        if answer.error:
            raise (Permanent if answer.permanent else RuntimeError)(answer.error)
        return answer.propose or answer.output

    app = App(*(plan.definition for plan in plans))
    for name in {name for plan in plans for name in plan.policies.used}:
        app.capability(name)(handler)
    return app


async def test_scenarios_give_the_same_events_on_real_servers(live):
    performances = [Performance(*pair) for pair in enumerate([*read_scenarios(), *STEP_SCENARIOS])]
    chosen = {one.tag: one for one in performances if one.fits_a_real_clock}
    answers, failures, at_once = {}, [], asyncio.Semaphore(8)

    async def collect(changes):
        async for event in changes:
            chosen[event.data.definition.partition("-")[0] + "-"].events.append(values.copy(event))

    async def perform(one):
        try:
            async with nullcontext() if one.is_timed else at_once:
                await one.play(live, worker, answers)
            one.check()
        except (AssertionError, TimeoutError) as error:
            failures.append(f"{one.scenario.name}: {error!r}")

    app = scripted_app([plan for one in chosen.values() for plan in one.plans], answers)
    async with live.worker(app) as worker, live.client.state_changes() as changes:
        collecting = asyncio.create_task(collect(changes))
        for timed in (True, False):
            await asyncio.gather(*(perform(one) for one in chosen.values() if one.is_timed == timed))
        collecting.cancel()
    print(f"played {len(chosen)} of {len(performances)} scenarios")
    assert not failures, "\n".join(failures)
    assert len(chosen) > len(performances) / 2
