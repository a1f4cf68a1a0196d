"""Freezes cases of every kind in mid-flight: `python -m tests.runtime.freeze`.

Run it when the format's number changes. A sample of a released format is never written again.
"""

import asyncio
import json
from pathlib import Path

from quorumbus import Proposal
from quorumbus.bus.base import Position, TopicPartition
from quorumbus.bus.memory import MemoryRecord
from quorumbus.engine.records import FORMAT

from tests.runtime.bench import Bench, app_of, hang
from tests.runtime.virtual_time import run_virtually

SAMPLES = Path(__file__).parent / "frozen"
_ON = "on: {cloudEvent: {type: go, subject: %s}}"
_SPECS = {
    "quorum": """bindings: [
        {name: a, ON, capability: quick}, {name: b, ON, capability: slow}, {name: c, ON, capability: slow},
        {name: d, ON, capability: quick, requires: {bindings: [a, b, c], atLeast: 2, agreeOn: .ok}}]""",
    "cascade": """bindings: [
        {name: a, on: {cloudEvent: last}}, {name: b, ON, capability: slow},
        {name: c, on: {scopeActivated: {}}, capability: quick,
         requires: {bindings: [a, b], atLeast: 1, onThresholdReached: CANCEL}}]""",
    "backoff": "bindings: [{name: a, ON, capability: flaky, retry: {max: 2, delay: 20s}}]",
    "fan": "bindings: [{name: a, ON, capability: slow, forEach: {in: '[1, 2.5, 12345678901234567890]'}}]",
    "parent": "bindings: [{name: a, ON, subCase: {name: child}}]",
    "child": "bindings: [{name: a, on: {scopeActivated: {}}, capability: slow}]",
    "approval": """bindings: [
        {name: release, ON, humanTask: {expiresIn: 1h, quorum: {instances: 3, required: 2}}}]""",
    "gate": "actionGates: [{actionType: pay}], bindings: [{name: a, ON, capability: propose}]",
    "remote": "capabilities: [{name: far, remote: true}], bindings: [{name: a, ON, capability: far}]",
    "steps": """bindings: [{name: a, ON, steps: [{parallel: [
        {step: x, action: slow, mutex: m}, {step: y, action: quick, mutex: m}, {step: z, wait: go},
        {publish: {channel: c, data: 1}}, {delay: 20s}, {barrier: {await: [x, y]}}]},
        {select: [{subscribe: c}]}]}]""",
}
DEFINITIONS = [
    f"{{name: {name}, spec: {{{spec.replace('ON', _ON % name)}}}}}" for name, spec in _SPECS.items()
]


async def quick(task):
    return {"ok": True}


async def flaky(task):
    if task.attempt == 1:
        raise ConnectionError


async def propose(task):
    return {"paid": task.approved.parameters} if task.approved else Proposal("pay", "", {"amount": 9})


def app_with(slow):
    return app_of(*DEFINITIONS, quick=quick, flaky=flaky, propose=propose, slow=slow)


async def freeze():
    bench = Bench()
    async with bench.mortal(app_with(hang)) as worker:
        for name in sorted(_SPECS.keys() - {"child"}):
            await bench.publish(name)
        await bench.vote("approval", "u1")
        await asyncio.sleep(1)
        send = bench.bus.send

        async def inputs_only(records):
            return await (hang(None) if records[0].topic == bench.topics.plan_items else send(records))

        bench.bus.send = inputs_only
        await bench.publish("cascade", "last")  # its changes and its hop stay in the outbox
        worker.owner.partitions[0]._store.commit = lambda *_: hang(None)
        await bench.vote("approval", "u2")  # these stay in the inbox
        await bench.command("signal", "steps", "steps", name="go")
        await bench.publish("fresh", "last")
        await asyncio.sleep(1)
    return {"redis": await _dump(bench.redis), "topics": _logs(bench.bus), "groups": _groups(bench.bus)}


async def thaw(sample):
    bench = Bench()
    for key, (kind, content) in sample["redis"].items():
        content = _bytes(content)
        if kind == "list":
            await bench.redis.rpush(key, *content)
        elif kind == "hash":
            await bench.redis.hset(key, mapping=dict(content))
        else:
            await bench.redis.zadd(key, dict(content))
    for topic, records in sample["topics"].items():
        await bench.bus.create_topics([topic], 1)
        bench.bus.logs[TopicPartition(topic, 0)] = [
            MemoryRecord(topic, 0, offset, time, *_bytes([key, value]), [(n, _bytes(v)) for n, v in headers])
            for offset, (time, key, value, headers) in enumerate(records)
        ]
    for group, positions in sample["groups"].items():
        bench.bus.groups[group] = {TopicPartition(topic, 0): Position(*at) for topic, at in positions.items()}
    return bench


async def _dump(redis):
    found = {}
    for key in sorted(await redis.keys()):
        kind = (await redis.type(key)).decode()
        if kind == "list":
            content = await redis.lrange(key, 0, -1)
        elif kind == "hash":
            content = sorted((await redis.hgetall(key)).items())
        else:
            content = await redis.zrange(key, 0, -1, withscores=True)
        found[key.decode()] = [kind, content]
    return found


def _logs(bus):
    return {p.topic: [[r.timestamp, r.key, r.value, r.headers] for r in log] for p, log in bus.logs.items()}


def _groups(bus):
    return {name: {p.topic: at for p, at in positions.items()} for name, positions in bus.groups.items()}


def _bytes(value):
    if isinstance(value, list):
        return [_bytes(member) for member in value]
    return value.encode("latin-1") if isinstance(value, str) else value


if __name__ == "__main__":
    SAMPLES.mkdir(exist_ok=True)
    text = json.dumps(run_virtually(freeze()), default=lambda raw: raw.decode("latin-1"))
    (SAMPLES / f"format-{FORMAT}.json").write_text(text + "\n")
