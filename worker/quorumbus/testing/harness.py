"""What a test drives. Each call returns once nothing more can happen without time passing."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import count
from typing import Any, Self

from cloudevents.core.v1.event import CloudEvent

from quorumbus import times, values
from quorumbus.app import App
from quorumbus.definition.problems import suggest
from quorumbus.errors import SetupError
from quorumbus.events import commands
from quorumbus.events.incoming import read_json
from quorumbus.events.outgoing import HumanTaskNotice
from quorumbus.events.sdk import from_sdk
from quorumbus.offline.script import DEFAULT_START
from quorumbus.task import Handler, Task
from quorumbus.testing.handled_world import HandledWorld
from quorumbus.testing.views import CaseView, view_of

_SOURCE = "/test"


class Harness:
    """Use it in a `with`, which at its end cancels the handlers that still run.

    Commands go to the app's first definition unless they name another.
    """

    def __init__(self, app: App, now: datetime | str = DEFAULT_START) -> None:
        start = times.parse_instant(now.isoformat() if isinstance(now, datetime) else now)
        self._plans = app.plans
        self._world = HandledWorld(self._plans, app.handlers, start)
        self._numbers = count(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        loop = self._world.loop
        if not loop.is_closed():
            loop.play(self._world.shut_down())
            loop.close()

    def replace(self, capability: str, handler: Handler) -> None:
        """For this harness only, and for calls from now on. It is how a remote capability gets a handler."""
        self._check_used(capability)
        self._world.handlers[capability] = handler

    def publish(self, event: str | CloudEvent, /, **attributes: Any) -> None:
        """An event, or its type with `subject`, `data` and so on. `id` and `source` are optional."""
        given = {"type": event} if isinstance(event, str) else from_sdk(event)
        defaults = {"specversion": "1.0", "id": self._next_id(), "source": _SOURCE}
        self._world.publish(read_json(values.parse(values.dump(defaults | given | attributes, "the event"))))
        self._play(0)

    def start(self, key: str, data: dict[str, Any] | None = None, *, definition: str | None = None) -> None:
        self._send(commands.Start(self._name(definition), key, data or {}))

    def update(self, key: str, data: dict[str, Any], *, definition: str | None = None) -> None:
        self._send(commands.Update(self._name(definition), key, data))

    def signal(self, key: str, name: str, data: Any = None, *, definition: str | None = None) -> None:
        self._send(commands.Signal(self._name(definition), key, name, data))

    def cancel(self, key: str, *, definition: str | None = None) -> None:
        self._send(commands.Cancel(self._name(definition), key))

    def retry(self, key: str, *, definition: str | None = None) -> None:
        self._send(commands.Retry(self._name(definition), key))

    def vote(
        self,
        key: str,
        item: str,
        voter: str,
        outcome: str = "approve",
        *,
        groups: Sequence[str] = (),
        data: Any = None,
        definition: str | None = None,
    ) -> None:
        names = [groups] if isinstance(groups, str) else list(groups)
        self._send(commands.Vote(self._name(definition), key, item, voter, outcome, names, data))

    def advance(self, duration: str | timedelta) -> None:
        """Lets time pass: handlers' sleeps end, and timers fire, in order."""
        if isinstance(duration, timedelta):
            duration = f"{duration // timedelta(milliseconds=1)}ms"
        self._play(times.parse_duration(duration))

    @property
    def now(self) -> datetime:
        return times.to_datetime(self._world.now)

    def case(self, key: str, *, definition: str | None = None) -> CaseView:
        world, name = self._world, self._name(definition)
        if (name, key) not in world.cases:
            raise KeyError(
                f"{name} has no case {key!r}; cases: {list(world.cases)}, dead letters: {self.dead_letters}"
            )
        return view_of(world.catalog.current[name], world.cases[name, key], world.changes)

    def calls(self, capability: str | None = None) -> list[Task]:
        """Every attempt so far, in order."""
        if capability is not None:  # or a test that a misspelt one was never called would pass
            self._check_used(capability)
        return [Task(one) for one in self._world.requests if capability in (None, one.capability)]

    @property
    def human_tasks(self) -> list[HumanTaskNotice]:
        """The human tasks and gates that wait for a decision."""
        ballots = (ballot for case in self._world.cases.values() for ballot in case.ballots.values())
        return [ballot.notice for ballot in ballots if ballot.notice.verdict is None]

    @property
    def dead_letters(self) -> list[str]:
        """Why each refused input was refused."""
        return [refusal.reason for refusal in self._world.refusals]

    def _check_used(self, capability: str) -> None:
        used = {name for plan in self._plans for name in plan.policies.used}
        if capability not in used:
            raise SetupError(f"nothing calls the capability {capability!r}; {suggest(capability, used)}")

    def _name(self, definition: str | None) -> str:
        return definition or self._plans[0].name

    def _next_id(self) -> str:
        return f"input-{next(self._numbers)}"

    def _send(self, command: commands.Command) -> None:
        self._world.command(command.to_event(_SOURCE, self._next_id()))
        self._play(0)

    def _play(self, milliseconds: int) -> None:
        self._world.loop.play(self._world.play_until(self._world.now + milliseconds))
