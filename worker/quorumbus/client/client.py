"""The client. It needs only Kafka."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any, Self
from weakref import WeakSet

from cloudevents.core.v1.event import CloudEvent

from quorumbus import values
from quorumbus.bus.base import Bus, Outgoing, TopicPartition, partitions_of
from quorumbus.bus.kafka import KafkaBus
from quorumbus.bus.settings import KafkaSettings
from quorumbus.client.records import business_topic, command_record, event_record
from quorumbus.client.sender import Sender
from quorumbus.client.subscription import Subscription
from quorumbus.errors import SetupError
from quorumbus.events import commands
from quorumbus.events.incoming import BadEvent
from quorumbus.events.outgoing import Event, StateChange
from quorumbus.events.topics import Topics
from quorumbus.values import Json, JsonObject


class Client:
    """Use it as `async with Client("localhost:9092") as client`.

    Whatever sends returns once Kafka has it, and raises BadEvent, before sending anything, for what a
    worker could not read. Whether a case could use it shows on the state topic or in the dead letters.
    """

    def __init__(self, kafka: str | KafkaSettings = "localhost:9092", prefix: str = "quorumbus") -> None:
        self.topics = Topics(prefix)
        self._settings = KafkaSettings(kafka) if isinstance(kafka, str) else kafka
        self._bus: Bus | None = None
        self._owns_bus = True
        self._sender = Sender()
        self._known_topics: set[str] = set()
        self._subscriptions: WeakSet[Subscription[Any]] = WeakSet()

    @classmethod
    def on(cls, bus: Bus, prefix: str = "quorumbus") -> Self:
        """A client on a bus that is open already, and that it leaves open."""
        client = cls(prefix=prefix)
        client._bus, client._owns_bus = bus, False
        return client

    @property
    def bus(self) -> Bus:
        if self._bus is None:
            raise SetupError("the client is not connected; use it in `async with Client(...) as client`")
        return self._bus

    async def __aenter__(self) -> Self:
        self._bus = self._bus or await KafkaBus.connect(self._settings)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._sender.close()
        for subscription in list(self._subscriptions):
            await subscription.aclose()
        if self._owns_bus:
            await self.bus.close()
            self._bus = None

    async def publish(self, *events: CloudEvent | JsonObject, topic: str | None = None) -> None:
        """Business events, to PREFIX.events unless `topic` is given."""
        topic = business_topic(topic, self.topics)
        await self.send_records([event_record(event, topic) for event in events])

    async def send(self, command: commands.Command, *, id: str | None = None) -> str:
        """Gives the command's id. Sent again under the same id, a command still counts once."""
        try:
            values.from_python(command, "the command")
        except values.BadValue as error:
            raise BadEvent(str(error)) from None
        event = command.to_event(id=id)
        await self.send_records([command_record(event, self.topics)])
        return str(event["id"])

    async def send_records(self, records: Sequence[Outgoing]) -> None:
        """Sends records as they are, once every subscription made so far has its starting point."""
        await self._require({record.topic for record in records})
        if starting := [s.start for s in self._subscriptions if not s.start.done()]:
            await asyncio.wait(starting)
        await self._sender.send(self.bus, records)

    async def start(self, definition: str, key: str, data: JsonObject | None = None) -> str:
        return await self.send(commands.Start(definition, key, {} if data is None else data))

    async def cancel(self, definition: str, key: str) -> str:
        return await self.send(commands.Cancel(definition, key))

    async def signal(self, definition: str, key: str, name: str, data: Json = None) -> str:
        return await self.send(commands.Signal(definition, key, name, data))

    async def update(self, definition: str, key: str, data: JsonObject) -> str:
        return await self.send(commands.Update(definition, key, data))

    async def retry(self, definition: str, key: str) -> str:
        return await self.send(commands.Retry(definition, key))

    async def vote(
        self,
        definition: str,
        key: str,
        item: str,
        voter: str,
        outcome: str,
        *,
        groups: list[str] | None = None,
        data: Json = None,
    ) -> str:
        return await self.send(commands.Vote(definition, key, item, voter, outcome, groups or [], data))

    def state_changes(
        self,
        *,
        definition: str | None = None,
        key: str | None = None,
        item: str | None = None,
        from_start: bool = False,
        follow: bool = True,
        late_results: bool = False,
    ) -> Subscription[StateChange]:
        """Changes from now on, without repeats. It misses nothing that this client sends after this call.

        Without `follow` it ends at the topic's present end. With `late_results` it also gives those events,
        whose data is a LateResult.
        """

        def wanted(event: Event[Any]) -> bool:
            data = event.data
            return (
                definition in (None, data.definition)
                and key in (None, data.key)
                and item in (None, data.item)
                and (late_results or isinstance(data, StateChange))
            )

        start = self.offsets(self.topics.plan_items, end=not from_start)
        subscription: Subscription[StateChange] = Subscription(self.bus, start, wanted, follow)
        self._subscriptions.add(subscription)
        return subscription

    async def offsets(self, topic: str, *, end: bool) -> dict[TopicPartition, int]:
        await self._require([topic])
        return await self.bus.offsets(await partitions_of(self.bus, [topic]), end=end)

    async def _require(self, topics: Iterable[str]) -> None:
        """A broker might create a misspelt topic, which no worker would ever read."""
        if unknown := set(topics) - self._known_topics:
            self._known_topics.update(await self.bus.partition_counts(unknown))
        if missing := unknown - self._known_topics:
            fix = "check the name or the prefix, or start a worker first"
            raise SetupError(f"the topic {min(missing)} does not exist; {fix}")
