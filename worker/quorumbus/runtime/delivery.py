"""Sends records so that one which Kafka will never take holds up no other, and leaves no case waiting."""

import logging
from contextlib import suppress

from msgspec.structs import replace

from quorumbus import times, values
from quorumbus.bus.base import Bus, Outgoing, RecordRefused, TopicPartition, partition_for
from quorumbus.engine.children import refusal_for_parent
from quorumbus.engine.states import FAULTED
from quorumbus.events import inputs, outgoing
from quorumbus.events.inputs import AnyInput, Origin
from quorumbus.events.topics import Topics
from quorumbus.runtime.dead_letters import dead_letter, shortened

log = logging.getLogger(__name__)
_REFUSED = "Kafka refused the result, which is in the dead letters"


def to_inbox(message: AnyInput, topics: Topics, partitions: int) -> Outgoing:
    key = message.key.encode()
    return Outgoing(topics.inbox, key, [values.encode(message)], partition_for(key, partitions), [])


class Delivery:
    def __init__(self, bus: Bus, topics: Topics, partitions: int) -> None:
        self._bus = bus
        self._topics = topics
        self._partitions = partitions

    async def send(self, records: list[Outgoing]) -> dict[TopicPartition, int]:
        try:
            return await self._bus.send(records)
        except RecordRefused as refusal:
            reason = str(refusal)
        singles = [replace(record, values=[value]) for record in records for value in record.values]
        if half := len(singles) // 2:
            return await self.send(singles[:half]) | await self.send(singles[half:])
        log.error("%s refused a record: %s", singles[0].topic, reason)
        ends: dict[TopicPartition, int] = {}
        for stand_in in self._stand_ins(singles[0], f"{singles[0].topic} refused it: {reason}"):
            ends |= await self.send([stand_in])
        return ends

    def _stand_ins(self, record: Outgoing, reason: str) -> list[Outgoing]:
        """Each is smaller than the record, or for the dead letters, so this ends."""
        topics, value = self._topics, record.values[0] or b""
        if record.topic == topics.dead_letters:
            return shortened(record)
        origin = Origin(record.topic, -1, -1, times.now(), record.key, value, record.headers or [])
        answer: AnyInput | None = None
        lighter = []
        if record.topic == topics.inbox:
            message = inputs.decode_input(value)
            origin, answer = message.origin or origin, _answer_to_message(message, reason)
        elif (event := values.decode(value))["type"] == outgoing.TASK_REQUESTED:
            answer = _answer_to_task(event["data"], reason)
        elif record.topic == topics.results:
            if event["data"].get("error") != _REFUSED:
                address = {name: event["data"][name] for name in ("definition", "key", "token")}
                event["data"] = address | {"error": _REFUSED, "permanent": True}
                lighter = [replace(record, values=[values.encode(event)])]
        else:
            for bulk in ("output", "input"):
                with suppress(KeyError):
                    del event["data"][bulk]
                    lighter = [replace(record, values=[values.encode(event)])]
        if answer:
            lighter = [to_inbox(answer, topics, self._partitions)]
        return [dead_letter(topics.dead_letters, origin, reason), *lighter]


def _answer_to_message(message: AnyInput, reason: str) -> AnyInput | None:
    if isinstance(message, inputs.Start) and message.parent and message.parent.waits:
        return refusal_for_parent(message, message.parent, reason)
    if isinstance(message, inputs.ChildEnded) and message.context:
        return replace(message, state=FAULTED, context={}, error=reason)
    return None


def _answer_to_task(task: values.JsonObject, reason: str) -> AnyInput:
    return inputs.Result(
        definition=task["definition"],
        key=task["key"],
        id=task["token"],
        time=times.now(),
        token=task["token"],
        answer=inputs.Answer(error=reason, permanent=True),
    )
