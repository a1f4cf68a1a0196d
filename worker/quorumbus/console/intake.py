"""Takes CloudEvents in the three modes of the HTTP binding, and puts them on a topic."""

import asyncio
import codecs
from typing import Annotated
from urllib.parse import unquote_to_bytes
from urllib.request import parse_http_list

from fastapi import APIRouter, HTTPException, Query, Request, Response
from starlette.datastructures import Headers

from quorumbus import limits, values
from quorumbus.analysis.reading import Shown
from quorumbus.bus.base import Outgoing
from quorumbus.client.records import event_record
from quorumbus.console.replies import giving, reply
from quorumbus.console.settings import Shared
from quorumbus.errors import ServerError, SetupError
from quorumbus.events.incoming import STRUCTURED, BadEvent, read_record

router = APIRouter()

BATCH = "application/cloudevents-batch+json"
_CURL_DEFAULT = "application/x-www-form-urlencoded"
_EVENT = {"type": "object", "required": ["specversion", "id", "source", "type"]}
_BODY = {
    "description": "One structured event, a batch, or with `ce-` headers the data of one event.",
    "content": {
        STRUCTURED: {"schema": _EVENT},
        BATCH: {"schema": {"type": "array", "items": _EVENT}},
        "*/*": {},
    },
}


class Accepted(Shown):
    accepted: int


@router.post("/events", **giving(Accepted, 202), openapi_extra={"requestBody": _BODY})
async def publish_events(
    console: Shared,
    request: Request,
    topic: Annotated[str | None, Query(description="One of --topics; the first by default.")] = None,
) -> Response:
    """Answers once Kafka has every event. After a 503, send them again: an event counts once."""
    topic = topic or console.topics[0]
    if topic not in console.topics:
        raise SetupError(f"events go only to {', '.join(console.topics)}")
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise HTTPException(415, "send the body without a Content-Encoding")
    body = await request.body()
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() == BATCH:
        records = await asyncio.to_thread(_batch, body, topic)
    else:
        records = [_single(body, request.headers, topic)]
    try:
        await console.client.send_records(records)
    except SetupError as error:  # no worker has made the topic yet, which is not the sender's fault
        raise ServerError(str(error)) from None
    return reply(Accepted(accepted=len(records)), 202)


def _batch(body: bytes, topic: str) -> list[Outgoing]:
    try:
        events = values.parse(body.removeprefix(codecs.BOM_UTF8))
    except values.BadValue as error:
        raise BadEvent(f"the batch is {error}") from None
    if not isinstance(events, list):
        raise BadEvent("a batch is a JSON list of events")
    records = []
    for number, event in enumerate(events, 1):
        try:
            records.append(event_record(event, topic))
        except BadEvent as error:
            raise BadEvent(f"event {number} of {len(events)}: {error}; none was sent") from None
    return records


def _single(body: bytes, headers: Headers, topic: str) -> Outgoing:
    """The two bindings differ only in how they write attributes, so Kafka's reader serves for both."""
    if len(body) > limits.EVENT_BYTES:
        raise HTTPException(413, f"the event is over the limit of {limits.EVENT_BYTES:,} bytes")
    attributes = [
        (f"ce_{name[3:]}", _decoded(value)) for name, value in headers.items() if name.startswith("ce-")
    ]
    content_type = headers.get("content-type", "")
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type == _CURL_DEFAULT and attributes and body.lstrip().startswith((b"{", b"[")):
        raise HTTPException(415, f"the data looks like JSON, but came as {media_type}; send application/json")
    if media_type.startswith("application/cloudevents") or not attributes:
        body, attributes = body.removeprefix(codecs.BOM_UTF8), []
        if media_type not in ("", "application/json", STRUCTURED):
            raise HTTPException(415, f"send ce- headers, or a Content-Type of {STRUCTURED} or {BATCH}")
        if body.lstrip().startswith(b"["):
            raise BadEvent(f"a list of events needs the Content-Type {BATCH}")
    try:
        event = read_record(body, [*attributes, ("content-type", content_type.encode())])
    except BadEvent as error:
        raise BadEvent(str(error).replace("ce_", "ce-")) from None
    return event_record(event, topic)


def _decoded(value: str) -> bytes:
    """The binding has a header unquoted, and then percent-decoded once."""
    if len(value) > 1 and value[0] == value[-1] == '"' and len(parts := parse_http_list(value)) == 1:
        value = parts[0][1:-1]
    return unquote_to_bytes(value.encode("latin-1"))
