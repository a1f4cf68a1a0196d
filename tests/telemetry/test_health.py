"""What the probes say of an embedded worker that is broken in one way after another."""

import asyncio
import logging
import threading

import pytest
from quorumbus import App, Client
from quorumbus.bus.base import BusError
from quorumbus.runtime import handler_stats, probes
from quorumbus.runtime.backend import embedded
from quorumbus.runtime.health import WorkerHealth
from quorumbus.runtime.worker import Worker, WorkerSettings
from redis.exceptions import ConnectionError as RedisDown
from watched import event, samples_of, total

from rig import free_port, http_get

DEFINITION = """
bindings:
  - {name: each, on: {cloudEvent: go}, capability: job, forEach: {in: "[range(.go // 1)]", atLeast: 1}}
  - {name: timed, on: {cloudEvent: hang}, capability: hang, timeout: 50ms}
"""


@pytest.fixture
async def worker(tmp_path):
    (tmp_path / "demo.yaml").write_text(DEFINITION)
    app = App(tmp_path)

    @app.capability("job")
    async def job(task):
        raise ValueError(task.item)

    @app.capability("hang")
    async def hang(task):
        await asyncio.Event().wait()

    async with Worker(app, embedded(), WorkerSettings(partitions=1, drain_seconds=0)).running() as running:
        yield running


async def until(probe):
    async with asyncio.timeout(30):
        while not (found := await probe()):
            await asyncio.sleep(0.02)
    return found


async def metric(health, name):
    return total(samples_of(await health.metrics()), name)


async def forever(*_, **__):
    await asyncio.Event().wait()


async def test_a_partition_that_does_not_read_its_inbox_is_unhealthy(worker):
    health = WorkerHealth(worker, stuck_seconds=0.1)
    assert await health.faults() == await health.obstacles() == []
    worker.owner._member.pause(worker.owner.place(0))
    await Client.on(worker.backend.bus).start("demo", "K")
    assert (await until(health.faults))[0].startswith("partition 0 is stuck")
    assert await health.obstacles() and await metric(health, "lag") == 1


async def test_a_batch_that_never_ends_is_unhealthy(worker, monkeypatch):
    monkeypatch.setattr("quorumbus.store.partitions.PartitionStore.commit", forever)
    worker.owner.partitions[0].flush(always=True)
    assert (await until(WorkerHealth(worker, stuck_seconds=0.1).faults))[0].startswith("partition 0 is stuck")


@pytest.mark.parametrize("server", ["Kafka", "Redis"])
async def test_an_outage_makes_it_unready_and_not_unhealthy(worker, monkeypatch, server):
    health = WorkerHealth(worker, stuck_seconds=0)

    async def down(*_, **__):
        raise BusError("down") if server == "Kafka" else RedisDown("down")

    worker.owner.partitions[0].busy_since = 1
    if server == "Kafka":
        monkeypatch.setattr(worker.backend.bus, "offsets", down)
    else:
        monkeypatch.setattr(worker.backend.redis, "execute_command", down)
    assert await health.faults() == []
    assert f"{server} does not answer" in await health.obstacles()
    assert await metric(health, "lag" if server == "Kafka" else "open_cases") is None
    worker.owner.partitions[0].busy_since = None
    monkeypatch.undo()


async def test_a_broker_that_takes_no_writes_makes_it_unready_only(worker, monkeypatch):
    health = WorkerHealth(worker, stuck_seconds=0.1)
    await Client.on(worker.backend.bus).start("demo", "K")
    monkeypatch.setattr(worker.backend.bus, "send", forever)

    async def has_both():
        return len(await health.obstacles()) == 2

    await until(has_both)
    outbox, router = await health.obstacles()
    assert "does not take the events of partition 0" in outbox and "are not routed" in router
    assert await health.faults() == [] and await metric(health, "outbox_depth") == 1


async def test_a_halted_partition_makes_it_unready_only(worker):
    health = WorkerHealth(worker, stuck_seconds=0)
    await worker.owner.partitions[0].catch_up()
    await worker.backend.redis.delete(worker.backend.store(0).keys.partition)
    worker.owner.partitions[0].flush(always=True)
    await until(lambda: metric(health, "partition_halted"))
    assert "partition 0 is halted until `quorumbus recover`" in (await health.obstacles())[0]
    assert await health.faults() == []


async def test_a_timer_that_does_not_fire_is_late(worker, monkeypatch):
    monkeypatch.setattr("quorumbus.runtime.horizon.Horizon._mark", forever)
    await Client.on(worker.backend.bus).publish(event("hang", "K"))
    assert await until(lambda: metric(WorkerHealth(worker), "timer_lateness_seconds")) > 0


async def test_ten_thousand_failures_give_one_traceback(worker, caplog, monkeypatch):
    health, client = WorkerHealth(worker), Client.on(worker.backend.bus)

    async def has_failed(count):
        return await metric(health, "handler_failures_total") == count

    await client.publish(event("go", "K", data=10_000))
    await until(lambda: has_failed(10_000))
    assert await metric(health, "handler_seconds_count") == 10_000
    (first,) = [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert first.exc_info and first.key == "K"

    later = handler_stats.time.monotonic() + 61
    monkeypatch.setattr(handler_stats, "time", type("Clock", (), {"monotonic": lambda: later}))
    await client.publish(event("go", "L"))
    await until(lambda: has_failed(10_001))
    assert "9,999 more calls" in caplog.records[-1].getMessage()


async def test_a_blocked_event_loop_is_reported(worker, monkeypatch):
    monkeypatch.setattr(probes, "_ANSWER_SECONDS", 0.2)
    server, port, answers = probes.Probes(), free_port(), []

    def get(*paths):
        answers[:] = [http_get(f"127.0.0.1:{port}", path) for path in paths]

    with server.serving("127.0.0.1", port):
        get("/healthz", "/readyz", "/other")
        assert [status for status, _ in answers] == [200, 503, 404]
        server.watch(WorkerHealth(worker))
        asking = threading.Thread(target=get, args=("/healthz", "/readyz", "/metrics"))
        asking.start()
        asking.join()  # which blocks this loop
    assert all(status == 503 and "event loop" in body for status, body in answers)
