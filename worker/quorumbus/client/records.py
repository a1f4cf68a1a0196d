"""Events and commands as records, refused here if the router would refuse them."""

from cloudevents.core.v1.event import CloudEvent

from quorumbus import values
from quorumbus.bus.base import STRUCTURED_HEADERS, Outgoing
from quorumbus.errors import SetupError
from quorumbus.events.commands import COMMANDS, read_command
from quorumbus.events.incoming import BadEvent, read_record, refuse_reserved
from quorumbus.events.sdk import from_sdk
from quorumbus.events.topics import Topics
from quorumbus.values import JsonObject


def business_topic(topic: str | None, topics: Topics) -> str:
    if topic and topics.is_own(topic):
        raise SetupError(f"{topic} is quorumbus's own topic, and takes no business events")
    return topic or topics.events


def event_record(event: CloudEvent | JsonObject, topic: str) -> Outgoing:
    """Keyed so that the events of one subject stay in order."""
    value, read = _encoded(event)
    refuse_reserved(read)
    key = read.get("partitionkey") or read.get("subject")
    return Outgoing(topic, values.as_text(key).encode() if key else None, [value])


def command_record(event: JsonObject, topics: Topics) -> Outgoing:
    value, read = _encoded(event)
    message = read_command(read, None, 0)
    return Outgoing(topics.named(COMMANDS[read["type"]].topic), message.key.encode(), [value])


def _encoded(event: CloudEvent | JsonObject) -> tuple[bytes, JsonObject]:
    try:
        plain = from_sdk(event) if isinstance(event, CloudEvent) else values.from_python(event, "the event")
        value = values.encode(plain)
    except values.BadValue as error:
        raise BadEvent(str(error)) from None
    return value, read_record(value, STRUCTURED_HEADERS)
