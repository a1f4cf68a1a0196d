import json

import pytest
from cloudevents.core.bindings import http
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent
from desk import ACCOUNT, BATCH, STRUCTURED, event
from quorumbus import limits

BINARY = {"ce-specversion": "1.0", "ce-id": "1", "ce-source": "/test", "ce-type": "payment.prepared"}


def payment_in(desk, key):
    desk.case("payment", key)
    return desk.get("case/data", definition="payment", key=key)["value"]["payment"]


@pytest.mark.parametrize("mode", [http.to_binary, http.to_structured])
def test_the_sdks_messages_arrive_unchanged(dev, mode):
    key, data = f'{mode.__name__} 100% "é" ☃', {"maker": "ü", "account": ACCOUNT}
    attributes = {"type": "payment.prepared", "source": "/sdk", "datacontenttype": "application/json"}
    message = mode(CloudEvent(attributes | {"subject": key}, data), JSONFormat())
    assert dev.http.post("/api/events", headers=message.headers, content=message.body).status_code == 202
    assert payment_in(dev, key) == data


@pytest.mark.parametrize(("sent", "key"), [('"quoted \\"key\\""', 'quoted "key"'), ("once%2520", "once%20")])
def test_a_header_is_unquoted_and_decoded_once(dev, sent, key):
    dev.http.post("/api/events", headers=BINARY | {"ce-subject": sent}, json={"maker": "m"})
    assert payment_in(dev, key) == {"maker": "m"}


def test_json_that_curl_labels_as_a_form_is_refused(dev):
    headers = BINARY | {"ce-subject": "form", "content-type": "application/x-www-form-urlencoded"}
    answer = dev.http.post("/api/events", headers=headers, content=b'{"maker": "m"}')
    assert answer.status_code == 415
    assert "send application/json" in answer.json()["error"]


@pytest.mark.parametrize("headers", [STRUCTURED, BATCH])
def test_a_file_saved_with_a_byte_order_mark_is_read(dev, headers):
    sent = event("payment.prepared", key := f"bom {headers}", {"maker": "m"})
    body = json.dumps([sent] if headers is BATCH else sent).encode("utf-8-sig")
    assert dev.http.post("/api/events", headers=headers, content=body).status_code == 202
    assert payment_in(dev, key) == {"maker": "m"}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (event("quorumbus.vote", "k"), "reserved"),
        (event("trade.executed", "k", id=""), "no id"),
        (event("trade.executed", "k", "x" * limits.EVENT_BYTES), "over the limit"),
        (7, "not a JSON object"),
    ],
    ids=["reserved", "no id", "large", "number"],
)
def test_one_bad_event_keeps_its_whole_batch_out(dev, bad, cause):
    response = dev.http.post("/api/events", headers=BATCH, json=[event("trade.executed", "spoilt"), bad])
    assert response.status_code == 400
    assert response.json()["error"].startswith("event 2 of 2") and cause in response.json()["error"]
    assert not dev.has_case("trade", "spoilt")


@pytest.mark.parametrize(
    ("headers", "body", "status", "cause"),
    [
        (BINARY | {"ce-type": "quorumbus.command.cancel"}, "{}", 400, "reserved"),
        (BINARY | {"ce-type": "%71uorumbus.vote"}, "{}", 400, "reserved"),
        (STRUCTURED, json.dumps(event("quorumbus.vote", "k")), 400, "reserved"),
        (BINARY | {"content-type": "application/json"}, "{broken", 400, "not valid JSON"),
        (BINARY | {"ce-subject": "%ff"}, "", 400, "ce-subject is not UTF-8"),
        (BINARY | {"content-encoding": "gzip"}, "", 415, "Content-Encoding"),
        ({"content-type": "text/plain"}, "{}", 415, "ce- headers"),
        (STRUCTURED, "", 400, "not a CloudEvent"),
        (STRUCTURED, "[]", 400, "cloudevents-batch+json"),
        (BATCH, "{}", 400, "a JSON list"),
        (BATCH, "[" * 5000 + "]" * 5000, 400, "nested deeper"),
        (BINARY, "x" * (limits.EVENT_BYTES + 1), 413, "over the limit"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_refusal_names_its_cause(dev, headers, body, status, cause):
    response = dev.http.post("/api/events", headers=headers, content=body)
    assert response.status_code == status and cause in response.json()["error"]


def test_events_cannot_be_sent_to_the_votes_topic(dev):
    response = dev.http.post("/api/events?topic=quorumbus.votes", json=event("trade.executed", "k"))
    assert (response.status_code, response.json()) == (400, {"error": "events go only to quorumbus.events"})


@pytest.mark.parametrize("path", ["/api/events", "/api/votes"])
@pytest.mark.parametrize("framing", [bytes, lambda body: iter([body])], ids=["with a length", "chunked"])
def test_a_request_over_the_limit_is_refused(dev, path, framing):
    response = dev.http.post(path, headers=BATCH, content=framing(b"[]".ljust(limits.REQUEST_BYTES + 1)))
    assert response.status_code == 413


def test_a_request_at_the_limit_is_taken(dev):
    response = dev.http.post("/api/events", headers=BATCH, content=b"[]".ljust(limits.REQUEST_BYTES))
    assert response.json() == {"accepted": 0}
