"""`quorumbus worker` through a kill -9."""

import json
import random
from collections import Counter, defaultdict

from cloudevents.core.bindings.kafka import to_binary_event, to_structured_event
from cloudevents.core.v1.event import CloudEvent
from quorumbus import times
from quorumbus.analysis.explain import explain
from quorumbus.definition.yaml_reader import read_yaml
from quorumbus.store.queries import Queries, Selection

from tests.cli.invoking import EXAMPLE
from tests.engine.invariants import check_state_topic
from tests.engine.steps.step_scenarios import check_nothing_is_left
from tests.integration.live import until

TRADES = 10_000
TRADE_APP = """
import os
from quorumbus import App

app = App("trade.json")
ledger = os.open("ledger", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

async def enrich(task):
    return {}

for name in app.plans[0].policies.used.keys() - {"settlement"}:
    app.capability(name)(enrich)

@app.capability("settlement")
async def settle(task):
    os.write(ledger, f"{task.key} {task.idempotency_key}\\n".encode())
    return {"amount": task.input["trade.executed"]["amount"]}
"""

STEPS = """
timeout: 10m
steps:
  - {step: first, action: quick}
  - parallel:
      - {step: early, action: quick}
      - {step: holder, action: held, semaphore: desk}
      - {step: queued, action: quick, semaphore: desk}
      - {step: flaky, action: flaky, retry: {max: 2, delay: 5s}}
      - {step: joined, barrier: {await: [early, holder, queued, flaky]}}
  - {step: last, action: quick, semaphore: desk}
"""
STEPS_APP = """
import asyncio, json, os
from quorumbus import App

app = App("steps.yaml")

async def work(task):
    with open("ledger", "a") as ledger:
        print(json.dumps([task.name, task.attempt, task.idempotency_key, str(task.deadline)]), file=ledger)
    if task.capability == "flaky" and task.attempt == 1:
        raise ConnectionError("busy")
    if task.capability == "held" and not os.path.exists("released"):
        await asyncio.Event().wait()

for name in ("quick", "held", "flaky"):
    app.capability(name)(work)
"""


def trade_records(trades_topic, instructions_topic):
    chance, records = random.Random(1), []
    for number in range(TRADES):
        for topic, kind, key in (
            (trades_topic, "trade.executed", f"instrument-{number % 37}"),
            (instructions_topic, "settlement.instruction", f"account-{number % 11}"),
        ):
            attributes = {"type": kind, "source": f"/{kind}", "id": str(number), "subject": f"T{number}"}
            records.append((topic, key, CloudEvent(attributes, {"amount": number})))
    records += chance.sample(records, len(records) // 10)
    chance.shuffle(records)
    return [
        (topic, key, chance.choice([to_binary_event, to_structured_event])(made))
        for topic, key, made in records
    ]


async def test_ten_thousand_trades_each_settle_exactly_once(live, tmp_path):
    definition = read_yaml(EXAMPLE / "trade-settlement.yaml").value
    assert definition["spec"]["bindings"].pop()["name"] == "settlement-deadline"  # it may be 17:00 now
    (tmp_path / "trade.json").write_text(json.dumps(definition))
    (tmp_path / "app.py").write_text(TRADE_APP)
    topics, ledger = [f"{live.prefix}-trades", f"{live.prefix}-instructions"], tmp_path / "ledger"
    for topic, partitions in zip(topics, (3, 5), strict=True):
        await live.backend.bus.create_topics([topic], partitions)
    records, producer = trade_records(*topics), live.producer()
    queries = Queries(live.backend.redis, live.prefix)

    def publish(part):
        for topic, key, message in part:
            producer.produce(topic, message.value, key, headers=message.headers)
        assert producer.flush(60) == 0

    async def all_completed():
        return (await queries.counts(Selection()))["trade-settlement"]["COMPLETED"] == TRADES

    with live.process(tmp_path, topics=",".join(topics), partitions=4) as worker:
        publish(records[:18_000])
        await until(lambda: ledger.read_bytes().count(b"\n") > TRADES // 5)
        worker.kill()
        assert not await all_completed()
        publish(records[18_000:])
        worker.start()
        await until(all_completed, 180)
        await live.reached({f"T{number}": "COMPLETED" for number in range(TRADES)})
        assert worker.stop() == 0

    keys = defaultdict(set)
    for trade, idempotency_key in map(str.split, ledger.read_text().splitlines()):
        keys[trade].add(idempotency_key)
    assert len(keys) == len(set().union(*keys.values())) == TRADES

    # Read without the client, which would hide a repeat that differs from the first delivery.
    events = [
        json.loads(value)
        for value in dict.fromkeys(r.value for r in await live.records(live.topics.plan_items))
    ]
    check_state_topic(events)
    settled = Counter(
        (data["key"], data["output"]["amount"])
        for data in (event["data"] for event in events)
        if data.get("item") == "settle-trade" and data["to"] == "COMPLETED"
    )
    assert settled == {(f"T{number}", number): 1 for number in range(TRADES)}
    assert not await live.dead_letters()


async def test_steps_at_a_barrier_a_semaphore_and_a_retry_delay_are_finished_by_another_worker(
    live, tmp_path
):
    (tmp_path / "steps.yaml").write_text(STEPS)
    (tmp_path / "app.py").write_text(STEPS_APP)
    queries = Queries(live.backend.redis, live.prefix)

    async def waits():
        plan, case, _ = await queries.case("steps", "K")
        return {
            (item.item, wait.kind) for item in explain(plan, case, times.now()).open for wait in item.waits
        }

    async def all_wait():
        return await waits() >= {("queued", "permit"), ("flaky", "back-off"), ("holder", "capability")}

    with live.process(tmp_path, partitions=1):
        await live.client.start("steps", "K")
        await live.reached({"K:early": "COMPLETED", "K:joined": "RUNNING"})
        await until(all_wait)
    (tmp_path / "released").touch()
    with live.process(tmp_path):
        last = await live.reached({"K": "COMPLETED"})

    calls = [json.loads(line) for line in (tmp_path / "ledger").read_text().splitlines()]
    names = [name for name, *_ in calls]
    assert Counter(names) == {"first": 1, "early": 1, "holder": 2, "queued": 1, "flaky": 2, "last": 1}
    assert [name for name in names if name in ("holder", "queued", "last")] == [
        "holder",
        "holder",
        "queued",
        "last",
    ]
    assert [attempt for name, attempt, *_ in calls if name == "flaky"] == [1, 2]
    assert len({key for *_, key, _ in calls}) == 6
    assert {deadline for *_, deadline in calls} == {calls[0][-1]} != {"None"}
    assert last["K:joined"].output == {"completed": ["early", "holder", "queued", "flaky"], "failed": []}
    check_state_topic(await live.events())
    check_nothing_is_left((await queries.case("steps", "K")).case)
