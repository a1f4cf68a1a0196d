"""To and from the event type of the `cloudevents` SDK, which the public API uses."""

import base64
from contextlib import suppress
from datetime import datetime

from cloudevents.core.v1.event import CloudEvent

from quorumbus import values
from quorumbus.values import JsonObject


def to_sdk(event: JsonObject) -> CloudEvent:
    attributes = {name: value for name, value in event.items() if value not in (None, "")}
    attributes.pop("data", None)
    encoded = attributes.pop("data_base64", None)
    time = attributes.pop("time", None)
    core = {name: attributes[name] for name in ("specversion", "id", "source", "type")}
    # The SDK is stricter than real producers about optional attributes, and invents a missing time.
    made = CloudEvent(core, base64.b64decode(encoded) if encoded else event.get("data"))
    made.get_attributes().pop("time", None)
    made.get_attributes().update(attributes)
    with suppress(TypeError, ValueError):
        made.get_attributes()["time"] = datetime.fromisoformat(time)
    return made


def from_sdk(event: CloudEvent) -> JsonObject:
    members: JsonObject = dict(event.get_attributes())
    data = event.get_data()
    if data is not None:
        members["data_base64" if isinstance(data, bytes) else "data"] = data
    return dict(values.from_python(members, "the event"))
