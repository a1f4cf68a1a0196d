import pytest
from quorumbus.bus.settings import KafkaSettings
from quorumbus.runtime.backend import connected

from tests.integration.live import Live


@pytest.fixture
async def live(kafka, redis_url, prefix):
    async with connected(KafkaSettings(kafka), redis_url, None, prefix) as backend:
        yield Live(backend, kafka, redis_url)
