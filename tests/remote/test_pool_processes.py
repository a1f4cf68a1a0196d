"""Pools and Faust apps as processes on real Kafka, which are killed, stopped and added to."""

import asyncio
from collections import Counter

import pytest
from pooling import EXAMPLES, Tasks, process, python, until
from quorumbus import values
from quorumbus.bus.base import Outgoing
from quorumbus.bus.kafka import KafkaBus
from quorumbus.bus.settings import KafkaSettings
from quorumbus.events import outgoing

from rig import free_port, http_get

WORK = """
import asyncio, os

async def work(task):
    print(f"ran {task.key}", flush=True)
    while task.key.startswith("slow") and not os.path.exists("go"):
        await asyncio.sleep(0.02)
    if task.key == "bad":
        raise ValueError("no good")
    return task.key
"""
POOL = """
from quorumbus import App
app = App("d.yaml")
app.capability("job")(work)
"""
DEFINITION = """
capabilities: [{name: job, remote: true}]
bindings: [{name: item, on: {scopeActivated: {}}, capability: job}]
"""
AGENT = """
import faust
from quorumbus.faust import serve

prefix = os.environ["QUORUMBUS_PREFIX"]
app = faust.App(prefix, broker="kafka://" + os.environ["QUORUMBUS_KAFKA"], web_enabled=False)

@app.agent(app.channel(), concurrency=4)
async def job(tasks):
    async for task in tasks.filter(lambda task: task.key != "skipped"):
        yield await work(task)

@app.timer(0.1)
async def count_streams():
    print(f"streams {sum(isinstance(node.data, faust.Stream) for node in app.beacon.children)}")

serve(job, "job", prefix=prefix)
app.main()
"""


@pytest.fixture
async def tasks(kafka, prefix):
    bus = await KafkaBus.connect(KafkaSettings(kafka))
    yield await Tasks(bus, prefix).create(partitions=2)
    await bus.close()


def runs(*processes):
    lines = [line for each in processes for line in each.log_file.read_text().splitlines()]
    return Counter(line.split("ran ")[1].strip() for line in lines if "ran " in line)


async def test_no_task_is_lost_to_a_rebalance_or_a_kill(tasks, kafka, prefix, tmp_path):
    (tmp_path / "app.py").write_text(WORK + POOL)
    (tmp_path / "d.yaml").write_text(DEFINITION)
    http, work = f"127.0.0.1:{free_port()}", python("-m", "quorumbus", "work", "app:app")
    slow, quick, later = ([f"{kind}{n}" for n in range(20)] for kind in ("slow", "quick", "later"))

    async def has_noted_the_quick_ones():
        notes = [
            values.decode(p.metadata or "[0]") for p in (await tasks.bus.committed(tasks.topic)).values()
        ]
        return sum(note[-1] for note in notes) == 40 and sum(len(note) - 1 for note in notes) == 20

    await tasks.request(*slow, *quick)
    with process(work, tmp_path / "first.log", kafka, prefix, tmp_path) as first:
        await until(has_noted_the_quick_ones)
        assert await tasks.committed() == 0
        with process([*work, "--http", http], tmp_path / "second.log", kafka, prefix, tmp_path) as second:
            await until(lambda: runs(second))
            await tasks.request(*later)
            await tasks.answers(40)
            first.kill()
            (tmp_path / "go").touch()
            await until(lambda: tasks.has_committed(60))
            assert http_get(http, "/readyz") == (200, "ok\n")
            metrics = http_get(http, "/metrics")[1]
            assert await asyncio.to_thread(second.stop) == 0

    outputs = {token: result["output"] for token, result in (await tasks.results()).items()}
    assert outputs == {token: token for token in slow + quick + later}
    ran = runs(first, second)
    assert {ran[token] for token in quick} == {1} and {ran[token] for token in slow} == {2}
    assert f'quorumbus_tasks_total{{capability="job",end="answered"}} {runs(second).total()}.0' in metrics
    assert f'quorumbus_lag{{partition="1",topic="{tasks.topic}"}} 0.0' in metrics


async def test_a_faust_agent_loses_nothing_when_it_raises_or_is_stopped(tasks, kafka, prefix, tmp_path):
    pytest.importorskip("faust")
    (tmp_path / "agent.py").write_text(WORK + AGENT)
    await tasks.request("slow", "slow-unwanted", "bad", "skipped", "good")
    with process(python("agent.py", "worker"), tmp_path / "faust.log", kafka, prefix, tmp_path) as app:
        found = await tasks.answers(3)
        assert (found["bad"]["error"], found["good"]["output"]) == ("ValueError: no good", "good")
        assert "yielded 0 outputs" in found["skipped"]["error"]
        await tasks.cancel("slow-unwanted")
        await until(lambda: app.log.rpartition("streams ")[2].startswith("1 "))  # the others are let go
        assert await asyncio.to_thread(app.stop) == 0
        assert set(await tasks.results()) == set(found)
        (tmp_path / "go").touch()
        app.start()
        await until(lambda: tasks.has_committed(6))
    assert set(await tasks.results()) == {*found, "slow"}
    assert runs(app) == {"slow": 2, "slow-unwanted": 1, "bad": 1, "good": 1}


async def test_the_faust_example_counts_endings_by_the_minute(tasks, kafka, prefix, tmp_path):
    pytest.importorskip("faust")

    def change(time, to, item=None):
        data = outgoing.StateChange("trade", "T", "RUNNING", to, item)
        kind = outgoing.ITEM_CHANGED if item else outgoing.CASE_CHANGED
        return values.encode(outgoing.Event("1.0", kind, "/t", "1", f"2100-01-01T{time}Z", "T", data))

    late = outgoing.LateResult("trade", "T", "item", 1)
    texts = [
        change("09:00:01", "COMPLETED"),
        change("09:00:02", "FAULTED", "item"),
        b"junk",
        values.encode(outgoing.Event("1.0", outgoing.LATE_RESULT, "/t", "1", "", "T", late)),
        change("09:00:59", "FAULTED"),
        change("09:01:00", "COMPLETED"),
    ]
    await tasks.bus.create_topics([tasks.topics.plan_items], 2)
    await tasks.bus.send([Outgoing(tasks.topics.plan_items, b"T", texts)])
    command = python(EXAMPLES / "faust-rates" / "rates.py", "worker")
    with process(command, tmp_path / "rates.log", kafka, prefix, tmp_path) as app:
        await until(lambda: app.log.count("in that minute") == 3)
    assert [line.split("trade: ")[1].strip() for line in app.log.splitlines() if "trade: " in line] == [
        "1 settled, 0 faulted (0%) in that minute",
        "1 settled, 1 faulted (50%) in that minute",
        "1 settled, 0 faulted (0%) in that minute",
    ]
