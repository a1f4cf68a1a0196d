"""Whole cases on real servers, with their work done by a pool."""

import asyncio
import json
import subprocess
import time

import pytest
from pooling import EXAMPLES, data_of, endings, engine, process, python, records_of, until
from quorumbus import App, Client, Proposal, Reject
from quorumbus.bus.base import Outgoing
from quorumbus.remote.pool import Pool

from rig import Unavailable, program

DEFINITION = """
capabilities:
  - {name: job, remote: true, retry: {max: 2, delay: 10ms}}
  - {name: timed, remote: true, timeout: 2s}
bindings:
  - {name: job, on: {scopeActivated: {}}, capability: CALLED}
actionGates:
  - {actionType: pay}
"""


async def test_each_way_in_which_a_remote_call_can_go(kafka, redis_url, prefix, tmp_path):
    for name in ("job", "timed"):
        (tmp_path / f"{name}.yaml").write_text(DEFINITION.replace("CALLED", name))
    app, calls = App(tmp_path), []

    @app.capability("job")
    def job(task):
        calls.append((task.key, task.attempt, task.idempotency_key))
        if task.key == "rejected":
            raise Reject("a hit")
        if task.key == "failed" or (task.key, task.attempt) == ("retried", 1):
            raise OSError("busy")
        if task.key == "gated" and not task.approved:
            return Proposal("pay", "", {"amount": 9})
        while task.key == "cancelled" and not task.cancelled:
            time.sleep(0.01)
        return task.approved.parameters if task.approved else {"by": task.key}

    @app.capability("timed")
    async def timed(task):
        try:
            await asyncio.Event().wait()
        finally:
            calls.append((task.key, task.deadline))

    async with engine(app, kafka, redis_url, prefix) as worker:
        backend = worker.backend
        bus, topics, client = backend.bus, backend.topics, Client.on(backend.bus, prefix)
        async with Pool.of(app, bus, prefix).running() as pool:
            await until(lambda: pool.is_ready)
            await client.start("timed", "expired")
            for key in ("done", "rejected", "failed", "retried", "gated", "cancelled"):
                await client.start("job", key)
            await until(lambda: records_of(bus, topics.human_tasks))
            await client.vote("job", "gated", "job", "u1", "approve")
            await until(lambda: any(call[0] == "cancelled" for call in calls))
            await client.cancel("job", "cancelled")
            last = await endings(backend, 7)
            await until(pool.is_idle)
            await until(lambda: any(call[0] == "expired" for call in calls))

        results = [record.value for record in await records_of(bus, topics.results)]
        before = await data_of(bus, topics.plan_items)
        await bus.send([Outgoing(topics.results, None, results)])
        await until(lambda: worker.services.counts["duplicates"] == len(results))
        changes = await data_of(bus, topics.plan_items)
        assert not await records_of(bus, topics.dead_letters)
        request = json.loads((await records_of(bus, topics.tasks("timed")))[0].value)

    assert {key: (c["to"], c.get("reason"), c.get("output")) for (key, item), c in last.items() if item} == {
        "done": ("COMPLETED", None, {"by": "done"}),
        "rejected": ("REJECTED", "rejected", None),
        "failed": ("FAULTED", "error", None),
        "retried": ("COMPLETED", None, {"by": "retried"}),
        "gated": ("COMPLETED", None, {"amount": 9}),
        "cancelled": ("CANCELLED", "case-ended", None),
        "expired": ("FAULTED", "deadline", None),
    }
    first, second = (call for call in calls if call[0] == "retried")
    assert (first[1], second[1], first[2]) == (1, 2, second[2])
    assert request["expirytime"] == request["data"]["deadline"]
    late = {"definition": "job", "key": "cancelled", "item": "job", "run": 1, "output": {"by": "cancelled"}}
    assert [change for change in changes if "to" not in change] == [late]
    assert [change for change in changes if "to" in change] == [c for c in before if "to" in c]


def in_python():
    return python("-m", "quorumbus", "work", "app:app"), EXAMPLES / "remote-pool"


def in_node():
    folder = EXAMPLES / "remote-node"
    if not (folder / "node_modules").exists():
        raise Unavailable(f"run `npm ci` in {folder}")
    return [program("node", "the nodejs package"), "worker.js"], folder


@pytest.mark.parametrize("language", [in_python, in_node])
async def test_the_example_pays_one_and_blocks_one(language, kafka, redis_url, prefix, tmp_path):
    command, folder = language()
    example = EXAMPLES / "remote-pool"
    events = [json.loads(line) for line in (example / "events.jsonl").read_text().splitlines()]
    events[0]["traceparent"] = trace = f"00-{'a' * 32}-{'b' * 16}-01"
    broken = events[0] | {"id": "3", "subject": "P3", "data": None}
    async with engine(App(example / "payment.yaml"), kafka, redis_url, prefix) as worker:
        backend = worker.backend
        client = Client.on(backend.bus, prefix)
        await client.publish(*events, broken, events[0] | {"id": "4", "subject": "P4"})
        await until(lambda: records_of(backend.bus, backend.topics.tasks("screening")))
        await client.cancel("payment", "P4")
        await endings(backend, 1)
        with process(command, tmp_path / "pool.log", kafka, prefix, folder) as pool:
            last = await endings(backend, 4)
            assert await asyncio.to_thread(pool.stop) == 0
        results = [
            json.loads(record.value) for record in await records_of(backend.bus, backend.topics.results)
        ]
        assert not await records_of(backend.bus, backend.topics.dead_letters)

    assert (last["P1", None]["to"], last["P1", "pay"]["output"]["paid"]) == ("COMPLETED", 250)
    assert (last["P2", "screen"]["to"], last["P2", "pay"]["reason"]) == ("REJECTED", "quorum-unreachable")
    assert last["P3", "screen"]["error"]["message"].startswith("TypeError")
    assert sorted(result["data"]["key"] for result in results) == ["P1"] * 3 + ["P2"] + ["P3"] * 3
    assert {result["traceparent"] for result in results if result["data"]["key"] == "P1"} == {trace}


def test_run_serves_remote_capabilities():
    command = python("-m", "quorumbus", "run", "app:app", "--events", "events.jsonl", "--json")
    ran = subprocess.run(command, cwd=EXAMPLES / "remote-pool", capture_output=True, check=True)
    changes = [json.loads(line)["data"] for line in ran.stdout.splitlines()]
    assert {c["key"]: c["to"] for c in changes if "item" not in c} == {"P1": "COMPLETED", "P2": "FAULTED"}


@pytest.mark.parametrize(
    ("options", "cause"), [((), "nothing to serve"), (("--capabilities", "nope"), "no handler for 'nope'")]
)
def test_work_needs_something_to_serve(options, cause, kafka):
    command = python("-m", "quorumbus", "work", "app:app", "--kafka", kafka, *options)
    ran = subprocess.run(command, cwd=EXAMPLES / "trade-settlement", capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1)
    assert cause in ran.stderr
