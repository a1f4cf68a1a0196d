"""A simulation's script: what arrives when, and how work goes."""
# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from quorumbus import times
from quorumbus.definition.fields import Duration, Model, Text, Version
from quorumbus.events import commands
from quorumbus.events.incoming import read_json
from quorumbus.offline.assumptions import Assumptions

DEFAULT_START = "2027-01-04T09:00:00Z"


def _instant(text: str) -> str:
    times.parse_instant(text)
    return text


def _event(event: dict[str, Any]) -> dict[str, Any]:
    """Gives the event as written, so that the simulation can still number those without an id."""
    event = {name: str(value) if name == "id" else value for name, value in event.items()}
    read_json({"specversion": "1.0", "id": "any", "source": "any"} | event)
    return event


class Addressed(Model):
    key: Version
    definition: Text | None = None
    """The first file's by default."""


class Start(Addressed):
    data: dict[str, Any] = {}


class Vote(Addressed):
    item: Text
    voter: Version
    outcome: Text
    groups: list[Text] = []
    data: Any = None


class Signal(Addressed):
    name: Text
    data: Any = None


class ScriptedInput(Model):
    at: Duration = "0s"
    event: Annotated[dict[str, Any], AfterValidator(_event)] | None = None
    start: Start | None = None
    vote: Vote | None = None
    signal: Signal | None = None
    cancel: Addressed | None = None
    update: Start | None = None
    retry: Addressed | None = None
    holds: list[Text] = []
    """Assumed conditions that hold for this event, or from this update on."""

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if sum(getattr(self, name) is not None for name in ("event", *_COMMANDS)) != 1:
            raise ValueError(f"an input is exactly one of event, {', '.join(_COMMANDS)}")
        if self.holds and not (self.event or self.update):
            raise ValueError("`holds` goes with an event or an update")
        return self

    def addressed(self) -> tuple[str, Addressed] | None:
        """The key and the content of its command, unless it is an event."""
        return next(((name, getattr(self, name)) for name in _COMMANDS if getattr(self, name)), None)

    def command(self, default_definition: str) -> commands.Command | None:
        if (found := self.addressed()) is None:
            return None
        name, given = found
        return _COMMANDS[name](**dict(given) | {"definition": given.definition or default_definition})


_COMMANDS: dict[str, type[commands.Command]] = {
    "start": commands.Start,
    "vote": commands.Vote,
    "signal": commands.Signal,
    "cancel": commands.Cancel,
    "update": commands.Update,
    "retry": commands.Retry,
}


class Proposed(Model):
    type: Text
    description: str = ""
    parameters: dict[str, Any] = {}


class Work(Model):
    """One call's course."""

    takes: Duration = "1s"
    output: Any = {}
    error: Text | None = None
    permanent: bool = False
    reject: Text | None = None
    propose: Proposed | None = None
    hangs: bool = False
    echo: bool = False

    @model_validator(mode="after")
    def _ends_one_way(self) -> Self:
        endings = (self.output != {}, self.error, self.reject, self.propose, self.hangs, self.echo)
        if sum(map(bool, endings)) > 1:
            raise ValueError("give only one of output, error, reject, propose, hangs and echo")
        if self.permanent and not self.error:
            raise ValueError("`permanent` needs an `error`")
        return self


Calls = Annotated[
    list[Work], BeforeValidator(lambda work: work if isinstance(work, list) and work else [work])
]


class Script(Model):
    start: Annotated[str, AfterValidator(_instant)] = DEFAULT_START
    until: Duration = "30d"
    assume: Assumptions | None = None
    inputs: list[ScriptedInput] = []
    work: dict[str, Calls] = {}
    """By KEY:ITEM:CAPABILITY, KEY:ITEM, item or capability, in that order. One a call; the last repeats."""
