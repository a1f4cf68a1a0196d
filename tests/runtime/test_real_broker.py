"""What only a real broker can show: odd records, transactions, deleted records and recovery by command."""

import asyncio
import json
import os
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewTopic, RecordsToDelete
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from quorumbus import limits
from quorumbus.bus.base import DAMAGED, BusError, Outgoing, Position, TopicPartition
from quorumbus.bus.kafka_batches import Batches
from quorumbus.bus.settings import KafkaSettings
from quorumbus.runtime.backend import connected

from chaos.raw_records import send_with_latin1_headers
from tests.runtime.bench import APPROVAL, ONE_CALL, Bench, app_of, done, until

QUICK = APPROVAL.replace("10s", "1s")


@pytest.fixture
def on_servers(kafka, redis_url, prefix):
    @asynccontextmanager
    async def bench():
        async with connected(KafkaSettings(kafka), redis_url, None, prefix) as backend:
            yield Bench(backend)

    return bench


def event(key):
    return json.dumps({"specversion": "1.0", "id": key, "source": "/", "type": "go", "subject": key}).encode()


async def test_a_header_name_that_is_not_utf8_or_a_huge_record_costs_only_that_record(on_servers, kafka):
    async with on_servers() as bench, bench.running(app_of(ONE_CALL, work=done)):
        batch = [
            (b"k", event("before"), "a"),
            (b"k", event("bad"), "gr\xfc\xdf"),
            (b"k", event("after"), "a"),
        ]
        await send_with_latin1_headers(kafka, bench.topics.dead_letters, batch[1:2])
        await send_with_latin1_headers(kafka, bench.topics.events, batch)
        await bench.bus.send(
            [Outgoing(bench.topics.events, b"k", [os.urandom(3 * limits.MIB), event("last")])]
        )
        await bench.reaches(before="COMPLETED", after="COMPLETED", last="COMPLETED")
        foreign, misnamed, huge = await bench.dead_letters()
        assert "bad" not in await bench.states()
    assert foreign.reason == misnamed.reason == "the name of a header is not UTF-8"
    assert (misnamed.origin.offset, misnamed.origin.value) == (1, event("bad"))
    assert misnamed.origin.headers == [("gr\\xfc\\xdf", b"1")]
    assert "over the limit" in huge.reason


def raw_batch(value, compression=0):
    builder = DefaultRecordBatchBuilder(2, compression, 0, -1, -1, 0, 1 << 30)
    builder.append(0, 5, None, value, [])
    return bytes(builder.build())


def read_all(raw):
    batches, records = Batches(raw), []
    while batches.has_next():
        records += batches.next_batch()
    return records


def test_a_corrupt_batch_is_one_damaged_record_with_its_bytes():
    corrupt = raw_batch(b"middle").replace(b"middle", b"muddle")
    first, damaged, last = read_all(raw_batch(b"first") + corrupt + raw_batch(b"last"))
    assert (first.value, damaged.value, last.value) == (b"first", corrupt, b"last")
    assert damaged.headers == [(DAMAGED, b"the batch of offsets 0 to 0 is corrupt: its checksum is wrong")]


def test_a_fetch_unpacks_a_bounded_amount():
    assert (
        len(read_all(raw_batch(bytes(limits.MIB), compression=1) * 100)) == limits.FETCH_BYTES // limits.MIB
    )


async def test_a_state_change_too_large_for_its_topic_goes_without_its_output(on_servers):
    async def work(task):
        return {"noise": os.urandom(100_000).hex()}

    async with on_servers() as bench:
        small = {"max.message.bytes": "50000"}
        names = (bench.topics.plan_items, bench.topics.dead_letters)
        await bench.bus._admin.create_topics([NewTopic(name, 1, 1, None, small) for name in names])
        async with bench.running(app_of(ONE_CALL, work=work)):
            await bench.publish("K")
            await bench.reaches(K="COMPLETED")
        assert [change.get("output") for change in (await bench.histories())["K"]] == 4 * [None]
        (letter,) = await bench.dead_letters()
    assert letter.cut and "max.message.bytes" in letter.reason


async def test_an_aborted_event_starts_nothing_and_markers_hold_no_timer_back(on_servers, kafka, prefix):
    async with (
        on_servers() as bench,
        bench.running(app_of(QUICK)),
        AIOKafkaProducer(bootstrap_servers=kafka, transactional_id=prefix) as producer,
    ):
        for key, end in [("committed", producer.commit_transaction), ("aborted", producer.abort_transaction)]:
            await producer.begin_transaction()
            await producer.send_and_wait(bench.topics.events, event(key))
            await end()
        await bench.reaches(committed="FAULTED")
        assert await bench.states() == {"committed": "FAULTED"}


async def test_timers_fire_after_kafka_has_deleted_unread_inbox_records(on_servers, caplog):
    async with on_servers() as bench:
        async with bench.running(app := app_of(QUICK), drain_seconds=0):
            await bench.publish("K")
            await until(bench.states)
        ((inbox, end),) = (await bench.bus.send([Outgoing(bench.topics.inbox, None, [b"1", b"2"])])).items()
        await bench.bus._admin.delete_records({inbox: RecordsToDelete(end)})
        async with bench.running(app):
            await bench.reaches(K="FAULTED")
            await until(lambda: "Kafka does not have offset" in caplog.text)


async def test_the_recover_command_says_what_it_replays_and_resumes(on_servers, kafka, redis_url, prefix):
    async def recover(*options):
        command = ["-m", "quorumbus", "recover", "--kafka", kafka, "--redis", redis_url, "--prefix", prefix]
        process = await asyncio.create_subprocess_exec(sys.executable, *command, *options, stdout=-1)
        output, _ = await process.communicate()
        assert process.returncode == 0
        return output.decode().splitlines()

    async with on_servers() as bench, bench.running(app_of(ONE_CALL, work=done)) as worker:
        await bench.publish("K\x1b")
        await bench.reaches(**{"K\x1b": "COMPLETED"})
        await bench.redis.delete(*await bench.redis.keys(f"{prefix}:*"))
        await until(lambda: worker.owner.halted)
        await bench.publish("next")
        await until(lambda: worker.router.routed[TopicPartition(bench.topics.events, 0)] == 2)
        assert await recover("--dry-run") == [
            "partition 0 lost writes: 2 inputs of 2 cases to replay, from inbox offset 0",
            "  job K\\x1b",
            "  job next",
            "Nothing was changed. Run again without --dry-run to resume.",
        ]
        assert worker.owner.halted
        assert (await recover())[-1] == "  recovered"
        await bench.reaches(next="COMPLETED")


async def test_commits_during_a_rebalance_do_not_cost_a_member_its_place(on_servers, prefix):
    async def commit_always(member):
        while True:
            with suppress(BusError):
                await member.commit(dict.fromkeys(member.consumer.assignment(), Position(0)))
            await asyncio.sleep(0.002)

    async with on_servers() as bench, AsyncExitStack() as stack:
        await bench.bus.create_topics([prefix], 6)
        members = []
        for _ in range(3):
            members.append(member := await bench.bus.join(prefix, [prefix], lambda *_: None, sticky=True))
            stack.push_async_callback(member.leave)
            stack.callback(asyncio.create_task(commit_always(member)).cancel)
        await asyncio.sleep(1)
        assert [member.consumer._coordinator.generation for member in members] == [3, 3, 3]
        assert [len(member.consumer.assignment()) for member in members] == [2, 2, 2]


async def test_votes_sent_while_no_worker_ran_beat_their_deadline(on_servers):
    async with on_servers() as bench:
        async with bench.running(app := app_of(APPROVAL.replace("10s", "4s"))) as worker:
            await bench.publish("voted")
            await bench.publish("unvoted")
            await until(lambda: worker.services.counts["state_changes"] == 4)
        await bench.vote("voted", "u1")
        await bench.vote("voted", "u2")
        await asyncio.sleep(4)
        async with bench.running(app):
            await bench.reaches(voted="COMPLETED", unvoted="FAULTED")
