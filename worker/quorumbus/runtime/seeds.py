"""Keeps idempotency keys the same through a recovery, whatever order a takeover gives the inbox.

A case's keys grow from the event that started it. A worker that hands an event over can die before the inbox
has it, and the next router can then put another of the case's events first. So a router that is taking over
writes on each input the seed of the case that it finds in Redis.
"""

from collections.abc import Mapping, Sequence

from quorumbus.bus.base import TopicPartition, partition_for, partitions_of
from quorumbus.events.inputs import OPENING, AnyInput, KnownCase
from quorumbus.runtime.forwarder import Forwarder
from quorumbus.runtime.services import Services
from quorumbus.store.keys import case_id
from quorumbus.store.partitions import headers_of


class Seeds:
    def __init__(self, services: Services, forwarder: Forwarder) -> None:
        self._services = services
        self._forwarder = forwarder
        self._assigned: set[TopicPartition] | None = None
        self._inherited: Mapping[TopicPartition, int] = {}
        """The ends of the sources at the takeover, until all routers have reached them."""

    async def is_taking_over(self) -> bool:
        forwarder, bus = self._forwarder, self._services.backend.bus
        if self._assigned is not (assigned := forwarder.assigned):
            self._inherited = await bus.offsets(await partitions_of(bus, forwarder.sources), end=True)
            self._assigned = assigned
        elif self._inherited:
            self._inherited = await forwarder.not_reached(self._inherited)
        return bool(self._inherited)

    async def write_on(self, messages: Sequence[AnyInput]) -> None:
        backend, partitions = self._services.backend, self._services.partitions
        opening = [message for message in messages if isinstance(message, OPENING)]
        cases = [(partition_for(m.key.encode(), partitions), case_id(m.definition, m.key)) for m in opening]
        headers = await headers_of(backend.redis, backend.prefix, set(cases))
        for message, case in zip(opening, cases, strict=True):
            if header := headers.get(case):
                message.known = KnownCase(header.seed, header.ended)
