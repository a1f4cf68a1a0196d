"""Bad records and unusual events, from the cloudevents SDK over confluent-kafka."""

import json
from decimal import Decimal

from cloudevents.core.bindings.kafka import (
    KafkaMessage,
    from_kafka_event,
    to_binary_event,
    to_structured_event,
)
from cloudevents.core.v1.event import CloudEvent
from jsonschema import Draft202012Validator
from quorumbus import limits, schemas
from quorumbus.events.commands import Result, Vote

from tests.cli.invoking import event
from tests.integration.live import app_of, until

STRUCTURED = {"content-type": b"application/cloudevents+json"}
ECHO = "bindings: [{name: echo, on: {cloudEvent: {type: t, as: it}}, capability: echo}]"


def sdk(mode, subject, data=None, **attributes):
    made = CloudEvent({"type": "t", "source": "/other", "subject": subject, **attributes}, data)
    message = mode(made)
    return message.value, message.headers, message.key


def by_hand(subject, **members):
    return json.dumps(event("t", subject) | members).encode(), STRUCTURED, None


def binary(subject, value, key=None, **headers):
    """A header that is None is left out."""
    given = {"ce_specversion": b"1.0", "ce_type": b"t", "ce_source": b"/other", "ce_id": b"1"}
    given |= {"ce_subject": subject and subject.encode(), "content-type": headers.pop("content_type", None)}
    return value, {name: text for name, text in (given | headers).items() if text is not None}, key


JSON = b"application/json"
BAD = [
    ("not valid JSON", (b"plain words", {}, b"k")),
    ("not a CloudEvent", (b'{"trade": 1}', {"content-type": JSON}, None)),
    ("not a CloudEvent", (b"\x00\xff", {"content-type": b"application/avro"}, b"\xff")),
    ("not a CloudEvent", (b"[]", {"content-type": b"application/cloudevents-batch+json"}, None)),
    ("no value", (None, {}, b"tombstone")),
    ("no value", (None, STRUCTURED, None)),
    ("not valid JSON", (b'{"specversion": "1.0", ', STRUCTURED, None)),
    ("not valid JSON", binary("B", b'{"a": ', content_type=JSON)),
    ("not valid JSON", binary("B", b'{"a": "\xff"}', content_type=JSON)),
    ("not valid JSON", by_hand("B", data=float("nan"))),
    ("not valid JSON", by_hand("B\ud800")),
    ("specversion is '0.3'", by_hand("B", specversion="0.3")),
    ("no id", by_hand("B", id=None)),
    ("no id", binary("B", b"{}", ce_id=None)),
    ("id must be a string", by_hand("B", id=5)),
    ("no key", binary(None, b"{}")),
    ("key is not UTF-8", binary(None, b"{}", key=b"\xff")),
    ("key is longer", by_hand("B" * (limits.KEY_CHARS + 1))),
    ("header ce_source is not UTF-8", binary("B", b"{}", ce_source=b"\xff")),
    ("not base64", by_hand("B", data_base64="%")),
    ("not klingon text", binary("B", b"x", content_type=b"text/plain; charset=klingon")),
    ("over the limit", by_hand("B", data="x" * limits.EVENT_BYTES)),
    ("nested deeper", binary("B", b"[" * 101 + b"]" * 101, content_type=JSON)),
    ("nested deeper", binary("B", b"[" * 100_000 + b"]" * 100_000, content_type=JSON)),
    ("is reserved", (json.dumps(Vote("d", "B", "a", "u1", "approve").to_event()).encode(), STRUCTURED, None)),
]
UNUSUAL = {
    "binary": ({"a": 1}, sdk(to_binary_event, "binary", {"a": 1}, datacontenttype="application/json")),
    "untyped": ({"a": 1}, sdk(to_binary_event, "untyped", {"a": 1})),
    "structured": ({"a": []}, sdk(to_structured_event, "structured", {"a": []})),
    "text": ("é 5", sdk(to_binary_event, "text", "é 5", datacontenttype="text/plain")),
    "bytes": ("/wA=", sdk(to_binary_event, "bytes", b"\xff\x00", datacontenttype="application/octet-stream")),
    "base64": ("/wA=", sdk(to_structured_event, "base64", b"\xff\x00")),
    "no data": (None, sdk(to_binary_event, "no data")),
    "é/ 100%": (None, sdk(to_binary_event, "é/ 100%")),
    "extensions": (None, sdk(to_binary_event, "extensions", desk="fx", partitionkey="elsewhere")),
    "null value": (None, binary("null value", None)),
    "record key": (1, binary(None, b"1", key=b"record key", content_type=JSON)),
    "charset": (["é"], binary("charset", b'["\xe9"]', content_type=b"Application/JSON; Charset=ISO-8859-1")),
    "capitals": (
        2,
        (
            by_hand("capitals", data=2)[0],
            {"Content-Type": b"Application/CloudEvents+JSON; charset=UTF-8"},
            None,
        ),
    ),
    "no headers": (3, (by_hand("no headers", data=3)[0], {}, None)),
    "other header": (None, binary("other header", b"", trace=b"\xff")),
    "json as base64": ({}, by_hand("json as base64", data_base64="e30=", datacontenttype="application/json")),
    "nanoseconds": (None, by_hand("nanoseconds", time="2027-01-04T09:00:00.123456789+01:00")),
    "exact": (
        [2**64 + 1, Decimal("0.1234567890123456789012")],
        binary("exact", b"[18446744073709551617, 0.1234567890123456789012]", content_type=JSON),
    ),
}


def produce(live, records):
    producer = live.producer()
    for value, headers, key in records:
        producer.produce(live.topics.events, value, key, partition=0, headers=headers)
    assert producer.flush(30) == 0


async def test_bad_records_become_dead_letters_and_unusual_events_behind_them_work(live):
    received = {}

    async def echo(task):
        received[task.key] = task.event
        return {"seen": task.input["it"]}

    async with live.worker(app_of({"d": ECHO}, echo=echo)):
        produce(live, [record for _, record in (*BAD, *UNUSUAL.values())])
        last = await live.reached(dict.fromkeys(UNUSUAL, "COMPLETED"))
        letters = sorted(await live.dead_letters(len(BAD)), key=lambda letter: letter.origin.offset)

    assert {key: last[f"{key}:echo"].output["seen"] for key in received} == {
        key: data for key, (data, _) in UNUSUAL.items()
    }
    assert received["bytes"].get_data() == received["base64"].get_data() == b"\xff\x00"
    assert received["extensions"].get_extension("desk") == "fx"
    assert received["nanoseconds"].get_time().microsecond == 123456
    for offset, (letter, (reason, record)) in enumerate(zip(letters, BAD, strict=True)):
        origin = letter.origin
        assert reason in letter.reason
        assert (origin.topic, origin.partition, origin.offset) == (live.topics.events, 0, offset)
        assert (origin.value, dict(origin.headers), origin.key) == record


async def test_all_that_is_published_fits_its_schema_and_the_sdk_reads_it(live):
    definition = """
    capabilities: [{name: far, remote: true}]
    bindings:
      - {name: far, on: {cloudEvent: t}, capability: far, timeout: 1h}
      - {name: review, on: {cloudEvent: t}, humanTask: {title: Review}}
      - name: gate
        on: {cloudEvent: t}
        requires: {bindings: [far, review], atLeast: 1, onThresholdReached: CANCEL}
    """
    topics, tasks = live.topics, live.topics.tasks("far")
    async with live.worker(app_of({"d": definition})) as worker:
        await live.client.publish(event("t"))
        (request,) = await until(lambda: live.records(tasks))
        await live.client.vote("d", "K", "review", "u1", "approve", data={"note": "fine"})
        await live.reached({"K": "COMPLETED"})
        await live.client.send(Result("d", "K", json.loads(request.value)["data"]["token"], error="late"))
        await live.taken(worker)

    documents, types = schemas.documents(), set()
    for topic in (topics.plan_items, topics.human_tasks, tasks, topics.votes, topics.results):
        for record in await live.records(topic):
            read = from_kafka_event(KafkaMessage(dict(record.headers), record.key, record.value))
            Draft202012Validator(documents[f"events/{read.get_type()}.json"]).validate(
                json.loads(record.value)
            )
            assert read.get_data()["key"] == "K"
            types.add(read.get_type())
    assert types >= {name for name, message in schemas.MESSAGES.items() if message.is_published}
