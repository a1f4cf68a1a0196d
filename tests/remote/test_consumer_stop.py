import asyncio

from aiokafka import AIOKafkaConsumer
from quorumbus.bus.kafka_member import stop_consumer


async def test_a_fetch_that_awaits_a_retry_does_not_cancel_whoever_stops_the_consumer(kafka):
    consumer = AIOKafkaConsumer(bootstrap_servers=kafka)
    await consumer.start()
    consumer._fetcher._pending_tasks.add(backing_off := asyncio.create_task(asyncio.sleep(60)))
    await stop_consumer(consumer)
    assert backing_off.cancelled() and not any(c.connected() for c in consumer._client._conns.values())
