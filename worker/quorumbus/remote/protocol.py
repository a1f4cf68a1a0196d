"""A pool's side of the wire: it reads requests and cancellations, and writes results."""

import msgspec

from quorumbus import times, values
from quorumbus.bus.base import Outgoing, Record
from quorumbus.events.commands import Result
from quorumbus.events.incoming import BadEvent, read_record
from quorumbus.events.inputs import Answer
from quorumbus.events.outgoing import TASK_CANCELLED, TASK_REQUESTED, Event, TaskCancellation, TaskRequest

_CANCELLED = TASK_CANCELLED.encode()
_decode_event = msgspec.json.Decoder(Event[msgspec.Raw]).decode
_decode_request = msgspec.json.Decoder(TaskRequest, float_hook=values.exact_number).decode
_decode_cancellation = msgspec.json.Decoder(TaskCancellation).decode


def read_task(record: Record, capability: str) -> tuple[TaskRequest | TaskCancellation, int | None]:
    """What the record asks, and when that expires. Raises BadEvent."""
    try:
        event = _decode_event(record.value or b"")
        if event.type == TASK_CANCELLED:
            return _decode_cancellation(event.data), None
        if event.type != TASK_REQUESTED:
            raise ValueError(f"its type is {event.type!r}")
        request = _decode_request(event.data)
        if request.capability != capability:
            raise ValueError(f"it calls {request.capability!r}")
        request.traceparent = event.traceparent
        return request, None if event.expirytime is None else times.parse_instant(event.expirytime)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise BadEvent(f"not a task for {capability}: {error}") from None


def cancelled_token(record: Record, capability: str) -> str | None:
    """Quick for a record that is no cancellation."""
    if record.value and _CANCELLED in record.value:
        try:
            message, _ = read_task(record, capability)
        except BadEvent:
            return None
        if isinstance(message, TaskCancellation):
            return message.token
    return None


def result_record(topic: str, request: TaskRequest, answer: Answer) -> Outgoing:
    """An answer that workers would refuse becomes a failure, or its case would wait for ever."""
    text = _result_event(request, answer)
    try:
        read_record(text, ())
    except BadEvent as error:
        text = _result_event(request, Answer(error=f"the result cannot be sent: {error}", permanent=True))
    return Outgoing(topic, request.key.encode(), [text])


def _result_event(request: TaskRequest, answer: Answer) -> bytes:
    result = Result(request.definition, request.key, request.token, **msgspec.structs.asdict(answer))
    event = result.to_event("/quorumbus/pool", f"result-{request.token}")
    if request.traceparent:
        event["traceparent"] = request.traceparent
    return values.encode(event)
