"""Reads a CloudEvent, from either Kafka content mode, into its JSON form."""

import base64
import re
from collections.abc import Sequence
from email.message import Message
from functools import lru_cache

from quorumbus import limits, values
from quorumbus.values import Json, JsonObject

Headers = Sequence[tuple[str, bytes | None]]

STRUCTURED = "application/cloudevents+json"
RESERVED_TYPES = "quorumbus."
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")


class BadEvent(ValueError):
    """A record that cannot be used; its text is the dead letter's reason."""


def read_record(value: bytes | None, headers: Headers) -> JsonObject:
    if value is not None and len(value) > limits.EVENT_BYTES:
        raise BadEvent(f"the record is {len(value):,} bytes, over the limit of {limits.EVENT_BYTES:,}")
    attributes: JsonObject = {}
    content_type = ""
    for name, raw in headers:
        name = name.lower()
        if raw is None:
            continue
        if name == "content-type":
            content_type = _header_text(name, raw)
        elif name.startswith("ce_"):
            attributes[name[3:]] = _header_text(name, raw)
    content_type = content_type or attributes.get("datacontenttype", "")
    media_type, charset = _parse_content_type(content_type)
    if attributes and not media_type.startswith("application/cloudevents"):
        attributes.pop("data", None)
        if content_type:
            attributes["datacontenttype"] = content_type
        return checked(attributes | _data_members(value, media_type, charset))
    if not value:
        raise BadEvent("not a CloudEvent: the record has no value and no ce_ headers")
    if media_type not in ("", "application/json", STRUCTURED):
        raise BadEvent(f"not a CloudEvent: no ce_ headers, and its content type is {content_type!r}")
    return read_json(_parse_json(value, charset))


def read_json(value: Json) -> JsonObject:
    """Checks an event in the JSON format. JSON or text sent as `data_base64` becomes `data`."""
    event = checked(value)
    encoded = event.get("data_base64")
    if encoded is None:
        return event
    if event.get("data") is not None:
        raise BadEvent("the event has both data and data_base64")
    try:
        raw = base64.b64decode(encoded, validate=True)
    except (TypeError, ValueError):
        raise BadEvent("data_base64 is not base64") from None
    media_type, charset = _parse_content_type(str(event.get("datacontenttype") or "application/octet-stream"))
    del event["data_base64"]
    return event | _data_members(raw, media_type, charset)


def checked(event: Json) -> JsonObject:
    if not isinstance(event, dict):
        raise BadEvent("not a CloudEvent: it is not a JSON object")
    if event.get("specversion") != "1.0":
        found = event.get("specversion")
        raise BadEvent(f"not a CloudEvent 1.0: specversion is {'missing' if found is None else repr(found)}")
    for name in ("id", "source", "type"):
        value = event.get(name)
        if not value or not isinstance(value, str):
            raise BadEvent(f"the event has no {name}" if value in (None, "") else f"{name} must be a string")
        if len(value) > limits.ATTRIBUTE_CHARS:
            raise BadEvent(f"{name} is longer than {limits.ATTRIBUTE_CHARS:,} characters")
    return event


def refuse_reserved(event: JsonObject) -> None:
    """A producer of business events must not be able to vote or give commands."""
    if event["type"].startswith(RESERVED_TYPES):
        raise BadEvent(f"the type {event['type']!r} is reserved, and not accepted among business events")


def data_of(event: JsonObject) -> Json:
    """What goes into the context: the data, or for binary data its base64 text."""
    data = event.get("data")
    return event.get("data_base64") if data is None else data


def traceparent_of(event: JsonObject) -> str | None:
    value = event.get("traceparent")
    return value if isinstance(value, str) and _TRACEPARENT.fullmatch(value) else None


def _data_members(raw: bytes | None, media_type: str, charset: str) -> JsonObject:
    if not raw:
        return {}
    if media_type.endswith(("/json", "+json")):
        return {"data": _parse_json(raw, charset)}
    if media_type.startswith("text/") or media_type.endswith(("/xml", "+xml")):
        return {"data": _text(raw, charset)}
    if not media_type:
        # The official SDKs send JSON with no content type, and also text and bytes.
        try:
            return {"data": _parse_json(raw, charset)}
        except BadEvent:
            if raw.lstrip()[:1] in (b"{", b"["):
                raise
        try:
            return {"data": raw.decode()}
        except UnicodeDecodeError:
            pass
    return {"data_base64": base64.b64encode(raw).decode()}


def _parse_json(raw: bytes, charset: str) -> Json:
    try:
        return values.parse(raw if charset == "utf-8" else _text(raw, charset).encode())
    except ValueError as error:
        raise BadEvent(str(error)) from None


def _text(raw: bytes, charset: str) -> str:
    try:
        return raw.decode(charset).encode().decode()  # the round trip refuses lone surrogates
    except (LookupError, ValueError) as error:
        raise BadEvent(f"the data is not {charset} text: {error}") from None


def _header_text(name: str, raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        raise BadEvent(f"the header {name} is not UTF-8") from None


@lru_cache(maxsize=64)
def _parse_content_type(content_type: str) -> tuple[str, str]:
    if not content_type:
        return "", "utf-8"
    header = Message()
    header["content-type"] = " ".join(content_type.split())
    return header.get_content_type(), header.get_content_charset("utf-8")
