"""Commands, votes and remote results: the CloudEvents by which programs steer a case."""

import uuid
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta, Struct

from quorumbus import limits, times, values
from quorumbus.events import inputs
from quorumbus.events.incoming import BadEvent, traceparent_of
from quorumbus.events.outgoing import Proposal
from quorumbus.values import JsonObject

Word = Annotated[str, Meta(min_length=1, max_length=limits.KEY_CHARS)]
CaseKey = Annotated[str, Meta(min_length=1, max_length=limits.CHILD_KEY_CHARS)]


class Command(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The data of a command event."""

    type: ClassVar[str]
    topic: ClassVar[str] = "commands"
    becomes: ClassVar[Any]

    definition: Word
    key: CaseKey

    def to_event(self, source: str = "/quorumbus/client", id: str | None = None) -> JsonObject:
        return {
            "specversion": "1.0",
            "type": self.type,
            "source": source,
            "id": id or str(uuid.uuid4()),
            "time": times.format_instant(times.now()),
            "data": values.copy(self),
        }

    def input_fields(self) -> JsonObject:
        return msgspec.structs.asdict(self)


class Start(Command):
    type = "quorumbus.command.start"
    becomes = inputs.Start
    data: dict[str, Any] = {}


class Cancel(Command):
    type = "quorumbus.command.cancel"
    becomes = inputs.Cancel


class Signal(Command):
    type = "quorumbus.command.signal"
    becomes = inputs.Signal
    name: Word
    data: Any = None


class Update(Command):
    """Writes the keys of `data` into the context."""

    type = "quorumbus.command.update"
    becomes = inputs.Update
    data: dict[str, Any]


class Retry(Command):
    type = "quorumbus.command.retry"
    becomes = inputs.Retry


class Vote(Command):
    type = "quorumbus.vote"
    topic = "votes"
    becomes = inputs.Vote
    item: Word
    voter: Word
    outcome: Word
    groups: list[str] = []
    data: Any = None


class Result(Command):
    """A remote worker's answer: at most one of `error`, `reject` and `propose`, else `output`."""

    type = "quorumbus.task.result"
    topic = "results"
    becomes = inputs.Result
    token: Word
    output: Any = None
    error: str | None = None
    permanent: bool = False
    reject: str | None = None
    propose: Proposal | None = None

    def __post_init__(self) -> None:
        if sum(part is not None for part in (self.output, self.error, self.reject, self.propose)) > 1:
            raise ValueError("give only one of output, error, reject and propose")

    def input_fields(self) -> JsonObject:
        fields = super().input_fields()
        answer = inputs.Answer(*map(fields.pop, inputs.Answer.__struct_fields__))
        return fields | {"answer": answer}


COMMANDS = {kind.type: kind for kind in (Start, Cancel, Signal, Update, Retry, Vote, Result)}


def read_command(
    event: JsonObject, topic: str | None, time: int, origin: inputs.Origin | None = None
) -> inputs.AnyInput:
    """`topic` is "commands", "votes" or "results"; None accepts all, where there is no bus to guard."""
    kind = COMMANDS.get(event["type"])
    if kind is None or topic not in (None, kind.topic):
        allowed = ", ".join(name for name, known in COMMANDS.items() if topic in (None, known.topic))
        raise BadEvent(f"the type {event['type']!r} is not accepted here, only {allowed}")
    try:
        command = msgspec.convert(event.get("data"), kind)
    except msgspec.ValidationError as error:
        raise BadEvent(f"bad data for {kind.type}: {error}") from None
    made: inputs.AnyInput = kind.becomes(
        id=event["id"],
        source=event["source"],
        time=time,
        traceparent=traceparent_of(event),
        origin=origin,
        **command.input_fields(),
    )
    return made
