import asyncio
import json
from datetime import UTC, datetime

import pytest
from cloudevents.core.v1.event import CloudEvent
from quorumbus import Client, limits, values
from quorumbus.bus.base import Outgoing, RecordRefused
from quorumbus.bus.memory import MemoryBus
from quorumbus.client import BadEvent
from quorumbus.errors import SetupError
from quorumbus.events import outgoing
from quorumbus.events.outgoing import Event, LateResult, StateChange
from quorumbus.events.sdk import from_sdk, to_sdk

from tests.cli.invoking import event


@pytest.fixture
async def client():
    bus = MemoryBus()
    await bus.create_topics([f"p.{name}" for name in ("events", "commands", "votes", "plan-items")], 1)
    async with Client.on(bus, "p") as client:
        yield client


def sent(client):
    return [record for log in client.bus.logs.values() for record in log]


def change(series, number, second=0, key="K", item="a"):
    time, data = f"2027-01-04T09:00:{second:02}.000Z", StateChange("d", key, "PENDING", "RUNNING", item, 1)
    return Event(
        "1.0", outgoing.ITEM_CHANGED, f"/d/{key}", f"{series}-{number}", time, key, data, f"{number:012}"
    )


async def put(client, *events):
    await client.send_records([Outgoing("p.plan-items", b"K", [values.encode(one) for one in events])])


async def stored(client, **filters):
    return [one.id async for one in client.state_changes(from_start=True, follow=False, **filters)]


async def test_an_sdk_event_is_keyed_by_its_subject_and_keeps_binary_data(client):
    attributes = {
        "type": "t",
        "source": "/s",
        "id": "1",
        "subject": "K",
        "time": datetime(2027, 1, 4, tzinfo=UTC),
    }
    await client.publish(CloudEvent(attributes, b"\xff"))
    (record,) = sent(client)
    assert (record.topic, record.key) == ("p.events", b"K")
    written = json.loads(record.value)
    assert (written["time"], written["data_base64"]) == ("2027-01-04T00:00:00Z", "/w==")
    assert to_sdk(written).get_data() == b"\xff" and from_sdk(to_sdk(written)) == written


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (event("quorumbus.vote"), "reserved"),
        (event("t") | {"id": None}, "no id"),
        (event("t", data="x" * limits.EVENT_BYTES), "over the limit"),
        (event("t", data=json.loads("[" * 101 + "]" * 101)), "nested deeper"),
        (event("t", data=object()), "not JSON"),
        (CloudEvent({"type": "t", "source": "/s"}, {"a": object()}), "not JSON"),
        ("text", "not a JSON object"),
    ],
    ids=range(7),
)
async def test_one_bad_event_stops_them_all(client, bad, message):
    with pytest.raises(BadEvent, match=message):
        await client.publish(event("t"), bad)
    assert not sent(client)


async def test_bad_commands_and_topics_are_refused(client):
    with pytest.raises(BadEvent, match=r"\$\.key"):
        await client.start("d", "")
    with pytest.raises(BadEvent, match="not JSON"):
        await client.signal("d", "K", "go", object())
    with pytest.raises(BadEvent, match="NaN"):
        await client.start("d", "K", {"price": float("nan")})
    with pytest.raises(BadEvent, match="NaN"):
        await client.publish(event("t") | {"data": [float("nan")]})
    with pytest.raises(SetupError, match="the topic trads does not exist"):
        await client.publish(event("t"), topic="trads")
    with pytest.raises(SetupError, match="own topic"):
        await client.publish(event("t"), topic="p.inbox")
    assert not sent(client)


async def test_redeliveries_are_dropped_and_new_cases_and_epochs_are_not(client):
    first = [change("u", 1, 5), change("u", 2, 4), change("u", 3, 4)]  # the second owner's clock is behind
    anew = [change("u", 1, 30), change("u", 2, 30)]
    await put(client, *first[:2], *first, change("u.e2", 2, 6), change("v", 1, 7), *anew, *anew, "junk")
    assert await stored(client) == ["u-1", "u-2", "u-3", "u.e2-2", "v-1", "u-1", "u-2"]


async def test_only_the_latest_cases_are_remembered(client, monkeypatch):
    monkeypatch.setattr(limits, "FOLLOWED_CASES", 2)
    await put(client, *(change(series, 1) for series in "uvwwvu"))
    assert await stored(client) == ["u-1", "v-1", "w-1", "u-1"]


async def test_filters(client):
    late = change("u", 3)
    late.type, late.data = outgoing.LATE_RESULT, LateResult("d", "K", "b", 1)
    await put(client, change("u", 1), change("u", 2, item="b"), late, change("v", 1, key="L"))
    assert await stored(client, key="K") == ["u-1", "u-2"]
    assert await stored(client, item="b", late_results=True) == ["u-2", "u-3"]
    assert await stored(client, definition="other") == []


async def test_it_is_subscribed_before_it_is_iterated_and_outlives_a_timeout(client):
    await put(client, change("u", 1))
    changes = client.state_changes()
    await put(client, change("u", 2))
    assert (await anext(changes)).id == "u-2"
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(anext(changes), 0.01)
    await put(client, change("u", 3))
    assert (await anext(changes)).data == change("u", 3).data


async def test_concurrent_callers_share_a_request_and_each_hears_its_own_outcome(client, monkeypatch):
    send, requests = client.bus.send, []

    async def refusing(records):
        requests.append(len(records))
        if any(record.key == b"big" for record in records):
            raise RecordRefused("too large")
        return await send(records)

    monkeypatch.setattr(client.bus, "send", refusing)
    await asyncio.gather(*(client.start("d", f"K{n}") for n in range(300)))
    assert requests == [300]
    outcomes = await asyncio.gather(
        *(client.start("d", key) for key in ("a", "big", "b")), return_exceptions=True
    )
    assert [type(outcome) for outcome in outcomes] == [str, RecordRefused, str]
    assert [record.key for record in sent(client)[300:]] == [b"a", b"b"]
