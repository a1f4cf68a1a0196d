"""Writes JSON Schemas and an AsyncAPI document from the models: python -m quorumbus.schemas DIR."""

import json
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import click
import msgspec

from quorumbus import limits
from quorumbus.definition.schema import FileSchema, definition_schema
from quorumbus.events import outgoing
from quorumbus.events.commands import COMMANDS
from quorumbus.events.incoming import RESERVED_TYPES, STRUCTURED
from quorumbus.events.topics import Topics
from quorumbus.offline.script import Script
from quorumbus.values import JsonObject

BUSINESS_EVENT = "business-event"
_DEAD_LETTER = "dead-letter"
_TASKS = "tasks.{capability}"


class Message(NamedTuple):
    topic: str
    """Without the prefix."""
    is_published: bool
    """By a worker; the others are read by one."""
    data: Any


MESSAGES = {
    BUSINESS_EVENT: Message("events", False, Any),
    **{name: Message(kind.topic, False, kind) for name, kind in COMMANDS.items()},
    outgoing.ITEM_CHANGED: Message("plan-items", True, outgoing.StateChange),
    outgoing.CASE_CHANGED: Message("plan-items", True, outgoing.StateChange),
    outgoing.LATE_RESULT: Message("plan-items", True, outgoing.LateResult),
    outgoing.TASK_REQUESTED: Message(_TASKS, True, outgoing.TaskRequest),
    outgoing.TASK_CANCELLED: Message(_TASKS, True, outgoing.TaskCancellation),
    outgoing.HUMAN_TASK_OPENED: Message("human-tasks", True, outgoing.HumanTaskNotice),
    outgoing.HUMAN_TASK_VOTED: Message("human-tasks", True, outgoing.HumanTaskNotice),
    outgoing.HUMAN_TASK_CLOSED: Message("human-tasks", True, outgoing.HumanTaskNotice),
}


def documents() -> dict[str, JsonObject]:
    """By their paths in the folder."""
    found = {
        "definition.json": definition_schema(),
        "script.json": _script_schema(),
        "asyncapi.json": _asyncapi(),
    }
    for name in MESSAGES:
        schema, parts = _event_schema(name, "#/$defs/{name}")
        found[f"events/{name}.json"] = {"$schema": FileSchema.schema_dialect, **schema, "$defs": parts}
    return found


def _script_schema() -> JsonObject:
    schema = Script.model_json_schema(schema_generator=FileSchema)
    work = schema["properties"]["work"]
    calls = work["additionalProperties"]
    work["additionalProperties"] = {"anyOf": [calls["items"], calls]}
    return {"$schema": FileSchema.schema_dialect, **schema, "title": "quorumbus simulation script"}


def _event_schema(name: str, reference: str) -> tuple[JsonObject, JsonObject]:
    """The event in structured mode, and the parts that it refers to."""
    message = MESSAGES[name]
    (data,), parts = msgspec.json.schema_components([message.data], ref_template=reference)
    if message.is_published:
        (envelope,) = msgspec.json.schema_components([outgoing.Event[Any]])[1].values()
        envelope["required"] += ["sequence"] if message.topic == "plan-items" else []
    else:
        text = {"type": "string", "minLength": 1, "maxLength": limits.ATTRIBUTE_CHARS}
        members = {"specversion": {"enum": ["1.0"]}, "type": text, "source": text, "id": text}
        envelope = {"type": "object", "properties": members, "required": [*members]}
        envelope["required"] += [] if name == BUSINESS_EVENT else ["data"]
    properties = envelope["properties"]
    if name == BUSINESS_EVENT:
        properties["type"] = properties["type"] | {"not": {"pattern": f"^{re.escape(RESERVED_TYPES)}"}}
    else:
        properties |= {"type": {"const": name}, "data": data}
    return envelope | {"title": name}, parts


def _asyncapi() -> JsonObject:
    schemas: JsonObject = {}
    messages: JsonObject = {}
    for name in MESSAGES:
        payload, parts = _event_schema(name, "#/components/schemas/{name}")
        schemas |= parts
        messages[name] = {"name": name, "payload": payload}
    messages[_DEAD_LETTER] = {
        "name": _DEAD_LETTER,
        "summary": "A refused record as it came. Its quorumbus_* headers give the reason and the origin.",
        "contentType": "application/octet-stream",
    }
    channels: JsonObject = {}
    operations: JsonObject = {}
    for name, message in (MESSAGES | {_DEAD_LETTER: Message("dead-letters", True, None)}).items():
        label, address = message.topic.partition(".")[0], Topics("{prefix}").named(message.topic)
        parameters: JsonObject = {"prefix": {"default": "quorumbus"}}
        if message.topic == _TASKS:
            parameters["capability"] = {"description": "One that is declared `remote: true`."}
        channel = channels.setdefault(label, {"address": address, "parameters": parameters, "messages": {}})
        channel["messages"][name] = {"$ref": f"#/components/messages/{name}"}
        action = "send" if message.is_published else "receive"
        operations[f"{action}-{label}"] = {"action": action, "channel": {"$ref": f"#/channels/{label}"}}
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "quorumbus worker",
            "version": version("quorumbus"),
            "description": "CloudEvents 1.0 over Kafka, read in both content modes and sent structured.",
        },
        "defaultContentType": STRUCTURED,
        "servers": {"kafka": {"host": "localhost:9092", "protocol": "kafka"}},
        "channels": channels,
        "operations": operations,
        "components": {"messages": messages, "schemas": schemas},
    }


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Write the JSON Schemas and the AsyncAPI document into FOLDER."""
    for name, document in documents().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
