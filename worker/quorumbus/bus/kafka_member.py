"""An aiokafka consumer in a group, with offsets moved only by the runtime."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.errors import CommitFailedError, IllegalStateError, KafkaError

from quorumbus import limits
from quorumbus.bus.base import BusError, OnAssigned, Position, Record, TopicPartition
from quorumbus.bus.kafka_assignor import StickyAssignor
from quorumbus.errors import ServerError

READING: dict[str, Any] = {
    "enable_auto_commit": False,
    "auto_offset_reset": "earliest",
    "isolation_level": "read_committed",  # an aborted trade must not settle
    "fetch_max_bytes": 8 * limits.MIB,
}
_REBALANCING = "the group is rebalancing"
_RECORDS_PER_FETCH = 2000  # so that a backlog leaves the event loop time for heartbeats


class KafkaMember(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, group: str, on_assigned: OnAssigned, sticky: bool, options: dict[str, Any]) -> None:
        self._on_assigned = on_assigned
        self._is_rebalancing = True
        self._committing = asyncio.Lock()
        assignor = StickyAssignor() if sticky else RoundRobinPartitionAssignor
        self.consumer = AIOKafkaConsumer(
            group_id=group,
            partition_assignment_strategy=(assignor,),
            session_timeout_ms=6000,  # the least that brokers allow by default
            heartbeat_interval_ms=250,
            metadata_max_age_ms=30_000,
            **READING,
            **options,
        )

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        """Every rebalance revokes everything, so work goes on until the new assignment is known.

        Commits do not: one that queues behind the join is refused for its old generation, and aiokafka
        then joins again as a new member, which holds the whole group up until the old one has timed out.
        """
        self._is_rebalancing = True
        async with self._committing:
            pass

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._is_rebalancing = False
        self._on_assigned(self, set(assigned))

    async def fetch(self, seconds: float) -> Mapping[TopicPartition, Sequence[Record]]:
        try:
            fetched: dict[TopicPartition, Sequence[Record]] = await self.consumer.getmany(
                timeout_ms=seconds * 1000, max_records=_RECORDS_PER_FETCH
            )
        except KafkaError as error:
            if self.consumer._coordinator._coordination_task.done():
                raise ServerError(f"the Kafka client has given up on its group: {error}") from error
            raise BusError(str(error)) from error
        return fetched

    async def positions(self) -> dict[TopicPartition, int]:
        # The public position() waits, without limit, for a position that is not known yet.
        subscription = self.consumer._subscription
        states = {
            partition: subscription._assigned_state(partition) for partition in self.consumer.assignment()
        }
        return {partition: state.position for partition, state in states.items() if state.has_valid_position}

    async def commit(self, positions: Mapping[TopicPartition, Position]) -> None:
        async with self._committing:
            if self._is_rebalancing:
                raise BusError(_REBALANCING)
            try:
                await self.consumer.commit({place: tuple(position) for place, position in positions.items()})
            except KafkaError as error:
                raise BusError(
                    _REBALANCING if isinstance(error, CommitFailedError) else str(error)
                ) from error

    def seek(self, partition: TopicPartition, offset: int) -> None:
        with suppress(IllegalStateError):
            self.consumer.seek(partition, offset)

    def pause(self, partition: TopicPartition) -> None:
        with suppress(IllegalStateError):
            self.consumer.pause(partition)

    def resume(self, partition: TopicPartition) -> None:
        with suppress(IllegalStateError):
            self.consumer.resume(partition)

    async def leave(self) -> None:
        await stop_consumer(self.consumer)


async def stop_consumer(consumer: AIOKafkaConsumer) -> None:
    """aiokafka's `stop` lets out the CancelledError of its own tasks, as of a fetch that awaits a retry."""
    try:
        await consumer.stop()
    except asyncio.CancelledError:
        await consumer._client.close()
        if (task := asyncio.current_task()) and task.cancelling():
            raise
