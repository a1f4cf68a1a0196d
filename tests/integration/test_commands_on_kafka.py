"""The command line and the client against a worker on real servers."""

import asyncio
import json
import subprocess
import sys

from quorumbus import Client
from quorumbus.events.commands import Vote

from tests.cli.invoking import event, json_lines, last_states
from tests.integration.live import app_of

STEERED = """
bindings:
  - {name: review, on: {scopeActivated: {}}, humanTask: {title: Review, candidateGroups: [risk]}}
  - {name: funded, on: {scopeActivated: {}}, steps: [{action: echo, wait: funds, data: "${signal}"}]}
  - {name: raised, on: {contextChange: {filter: .limit > .amount}}, capability: echo}
  - {name: heard, on: {cloudEvent: noted}}
"""
PAYING = """
bindings:
  - {name: reserve, on: {cloudEvent: order}, capability: reserve}
  - {name: quote, on: {cloudEvent: order}, capability: quote}
  - {name: pay, on: {cloudEvent: confirmed}, requires: {bindings: [reserve, quote]}}
"""
REVIEWING = "bindings: [{name: review, on: {cloudEvent: asked}, humanTask: {title: Review}}]"


async def echo(task):
    return {"got": task.input}


async def test_each_command_reaches_its_case(live):
    async with live.worker(app_of({"d": STEERED}, echo=echo)):
        await live.command("start", "d", "K", "--data", '{"amount": 5}', "--id", "once")
        await live.command("start", "d", "K", "--id", "once")
        await live.command("start", "d", "L")
        await live.reached({"K:review": "RUNNING", "L:review": "RUNNING"})
        await live.command("update", "d", "K", "--data", '{"limit": 9}')
        await live.command("signal", "d", "K", "funds", "--data", "7")
        await live.command("vote", "d", "K", "review", "--voter=u1", "--outcome=approve", "--groups=fx, risk")
        await live.command("publish", "--type", "noted", "--subject", "K", "--data", '"hello"')
        await live.command("publish", "-", input=json.dumps([event("noted", "L")]).encode("utf-16"))
        await live.reached({"L:heard": "COMPLETED"})
        await live.command("cancel", "d", "L")
        last = await live.reached({"K": "COMPLETED", "L": "CANCELLED"})
    assert (last["K:funded"].output, last["K:heard"].output) == ({"got": 7}, "hello")
    assert (await live.command("dead-letters", "list")).output == "no dead letters\n"
    watched = await live.command("watch", "--no-follow", "--json", "--key", "L", "--item", "review")
    assert [one["data"]["to"] for one in json_lines(watched.stdout)] == ["RUNNING", "CANCELLED"]
    assert "does not exist" in (await live.command("publish", "--type=t", "--topic=absent", status=2)).stderr


async def test_subscribing_and_then_publishing_misses_nothing(live):
    watch = [sys.executable, "-m", "quorumbus", "watch", "--kafka", live.kafka, "--prefix", live.prefix]
    async with live.worker(app_of({"d": REVIEWING})), Client(live.kafka, live.prefix) as client:
        await client.publish(event("asked", "before"))
        await live.reached({"before:review": "RUNNING"})
        with subprocess.Popen(watch, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watching:
            try:
                assert watching.stderr.readline().startswith("watching")
                changes = client.state_changes()
                await client.publish(event("asked"))
                await live.reached({"K:review": "RUNNING"})
                first = (await anext(changes)).data
                assert (first.key, first.item, first.from_, first.to) == ("K", None, None, "RUNNING")
                assert watching.stdout.readline().split()[1:] == ["d", "K", "(case)", "RUNNING"]
            finally:
                watching.kill()


async def test_after_an_outage_retry_and_replay_finish_the_cases(live):
    calls, failures = [], {"A": "the bank is down", "B": "the bank is down", "C": "no such account"}

    async def work(task):
        calls.append((task.key, task.name, task.idempotency_key))
        if task.name == "quote" and task.key in failures:
            raise ConnectionError(failures[task.key])

    async with live.worker(app_of({"d": PAYING}, reserve=work, quote=work)) as worker:
        await live.client.publish(*(event("order", key) for key in "ABC"))
        await live.reached(dict.fromkeys("ABC", "FAULTED"))
        await live.client.publish(event("confirmed", "A"), event("confirmed", "B"))
        assert {letter.reason for letter in await live.dead_letters(2)} == {"the case has ended as FAULTED"}
        failures.clear()

        async def chosen(*options):
            return sorted(
                line[0] for line in (await live.command("retry", "d", *options)).stdout.splitlines()
            )

        assert await chosen("--dry-run", "--reason", "error", "--since", "1h") == ["A", "B", "C"]
        assert await chosen("--reason", "deadline") == await chosen("--since", "2999-01-01T00:00:00Z") == []
        await live.taken(worker)
        assert len(calls) == 6
        assert await chosen("--reason", "Bank is down") == ["A", "B"]
        await live.reached({"A:quote": "COMPLETED", "B:quote": "COMPLETED"})
        assert "is RUNNING" in (await live.command("retry", "d", "A", status=2)).stderr
        assert "has no case" in (await live.command("retry", "d", "Z", status=2)).stderr

        for _ in range(2):
            assert "replayed 2, skipped 0" in (await live.command("dead-letters", "replay", "--all")).stderr
            await live.reached({"A": "COMPLETED", "B": "COMPLETED", "C": "FAULTED"})
        assert await chosen("C") == ["C"]
        await live.reached({"C:quote": "COMPLETED"})
        await live.taken(worker)
    assert len(await live.dead_letters()) == 2
    assert sorted(name for key, name, _ in calls if key == "A") == ["quote", "quote", "reserve"]
    assert len(set(calls)) == 6


async def test_a_replay_votes_only_when_asked_to_and_never_for_a_business_record(live):
    def vote(voter):
        return Vote("d", "K", "review", voter, "approve")

    async with live.worker(app_of({"d": REVIEWING})) as worker:
        await live.client.start("d", "K")
        await live.taken(worker)
        await live.client.send(vote("u1"))
        producer, forged = live.producer(), {"quorumbus_topic": live.topics.votes}
        producer.produce(live.topics.events, json.dumps(vote("u2").to_event()), b"\xff", headers=forged)
        producer.flush(30)
        await live.dead_letters(2)
        await live.client.publish(event("asked"))
        await live.reached({"K:review": "RUNNING"})

        listed = json_lines((await live.command("dead-letters", "list", "--json")).stdout)
        letters = {letter["record"]["topic"]: letter for letter in listed}
        early, business = letters[live.topics.votes], letters[live.topics.events]
        assert business["record"]["key_base64"] == "/w==" and "not open" in early["reason"]
        assert "replayed 0, skipped 2" in (await live.command("dead-letters", "replay", "--all")).stderr
        await live.command("dead-letters", "replay", business["position"], status=1)
        await live.command("dead-letters", "replay", "9:9", early["position"], status=2)
        await live.command("dead-letters", "replay", early["position"], "--dry-run")
        assert len(await live.records(live.topics.votes)) == 1
        await live.command("dead-letters", "replay", early["position"])
        await live.reached({"K": "COMPLETED"})


async def test_a_replay_does_not_start_a_forgotten_case_anew_but_may_start_a_first_one(live):
    once = "{retention: 2s, bindings: [{name: settle, on: {cloudEvent: trade}}]}"
    async with live.worker(app_of({"d": once})):
        await live.client.publish(event("trade"), event("trade", id="resent"))
        await live.client.start("later", "L")
        await live.dead_letters(2)
    async with live.worker(app_of({"d": once, "later": REVIEWING})):
        await asyncio.sleep(2.1)
        await live.command("dead-letters", "replay", "--definition", "d")
        await live.command("dead-letters", "replay", "--topic", live.topics.commands)
        assert [letter for letter in await live.dead_letters(3) if "no longer remembered" in letter.reason]
        await live.reached({"L": "RUNNING"})
    events = await live.events()
    assert last_states(events)["K"] == "COMPLETED"
    assert sum(one["data"]["key"] == "K" and one["data"]["from"] is None for one in events) == 1


async def test_a_connection_can_be_closed_as_soon_as_it_is_open(live):
    await live.backend.bus.create_topics([live.topics.dead_letters], 1)
    assert await live.records(live.topics.dead_letters) == []
    assert "bad data" in (await live.command("start", "d", "", status=2)).stderr
