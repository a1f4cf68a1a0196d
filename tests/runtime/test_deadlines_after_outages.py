import asyncio

from quorumbus import limits
from quorumbus.bus.base import Position, TopicPartition

from tests.runtime.bench import APPROVAL, Bench, app_of, hang, until
from tests.runtime.virtual_time import virtual

TIMED = "{name: job, spec: {bindings: [{name: do, on: {cloudEvent: go}, capability: work, timeout: 5s}]}}"


@virtual
async def test_votes_sent_in_time_while_all_workers_were_down_beat_their_deadline():
    bench, app = Bench(partitions=2), app_of(APPROVAL)
    async with bench.mortal(app):
        for key in ("timely", "half", "late"):
            await bench.publish(key)
        await bench.reaches(timely="RUNNING", half="RUNNING", late="RUNNING")
    for _ in range(1500):  # a backlog of more than one fetch
        await bench.publish("other", "unheard")
    for key, voter in [("timely", "u1"), ("timely", "u2"), ("half", "u1")]:
        await bench.vote(key, voter)
    await asyncio.sleep(60)
    for key, voter in [("half", "u2"), ("late", "u1"), ("late", "u2")]:
        await bench.vote(key, voter)
    async with bench.running(app):
        await bench.reaches(timely="COMPLETED", half="FAULTED", late="FAULTED")
    assert sorted(letter.key for letter in await bench.dead_letters()) == ["half", "late", "late"]


@virtual
async def test_a_late_input_that_is_read_first_is_not_left_parked():
    bench, app = Bench(), app_of(APPROVAL)
    async with bench.running(app) as worker:
        await bench.publish("K")
        await bench.reaches(K="RUNNING")
        worker.router._member.pause(votes := TopicPartition(bench.topics.votes, 0))
        await bench.vote("K", "u1")
        await bench.vote("K", "u2")
        await asyncio.sleep(20)
        await bench.command("cancel", "approval", "K")
        await asyncio.sleep(20)
        assert await bench.states() == {"K": "RUNNING"}
        worker.router._member.resume(votes)
        await bench.reaches(K="COMPLETED")
    (letter,) = await bench.dead_letters()
    assert (letter.origin.topic, letter.reason) == (bench.topics.commands, "the case has ended as COMPLETED")


@virtual
async def test_a_timer_waits_for_the_router_of_another_worker():
    bench = Bench()
    async with bench.running(app_of(APPROVAL)) as worker:
        del worker.router._member._positions[theirs := TopicPartition(bench.topics.votes, 0)]
        del worker.router.routed[theirs]
        await bench.publish("K")
        await bench.vote("K", "u1")
        await asyncio.sleep(30)
        assert await bench.states() == {"K": "RUNNING"}
        bench.bus.groups[bench.backend.routers_group][theirs] = Position(1)
        await bench.reaches(K="FAULTED")


@virtual
async def test_work_is_not_resumed_past_its_deadline():
    bench, calls = Bench(), []

    async def work(task):
        calls.append(task.key)
        await hang(task)

    async with bench.mortal(app := app_of(TIMED, work=work)):
        await bench.publish("K")
        await until(lambda: calls)
    await asyncio.sleep(10)
    async with bench.running(app):
        await bench.reaches(K="FAULTED")
    assert calls == ["K"]


@virtual
async def test_work_that_was_held_for_an_overdue_timer_goes_on():
    bench, calls = Bench(), []
    ticking = """
    name: job
    spec:
      bindings:
        - {name: do, on: {cloudEvent: go}, capability: work}
        - {name: wait, on: {cloudEvent: go}, steps: [{delay: 5s}]}
    """

    async def work(task):
        calls.append(task.key)
        return await hang(task) if len(calls) == 1 else {}

    async with bench.mortal(app := app_of(ticking, work=work)):
        await bench.publish("K")
        await until(lambda: calls)
    await asyncio.sleep(10)
    async with bench.running(app):
        await bench.reaches(K="COMPLETED")
    assert calls == ["K", "K"]


@virtual
async def test_calls_that_pause_the_input_still_time_out(monkeypatch):
    monkeypatch.setattr(limits, "WAITING_CALLS", 3)
    monkeypatch.setattr(limits, "ASYNC_CONCURRENCY", 1)
    bench = Bench()
    async with bench.running(app_of(TIMED, work=hang)):
        for number in range(6):
            await bench.publish(f"early{number}")
        await asyncio.sleep(2)
        await bench.publish("held")
        await asyncio.sleep(2)
        assert "held" not in await bench.states()
        await bench.reaches(early0="FAULTED", early5="FAULTED", held="FAULTED")
