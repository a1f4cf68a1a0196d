"""Reads fetched batches so that one bad record costs only itself.

aiokafka raises on a header name that is not UTF-8, or on a corrupt batch, after it has moved past the other
records of that fetch. It has no hook for this, so its parser is exchanged, for our own consumers only.
"""

import struct
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import decode_varint

from quorumbus import limits
from quorumbus.bus.base import DAMAGED

_FRAME = struct.Struct(">qi4xb")  # base offset, length of all after it, format
_BEFORE_LENGTH = 12
_is_ours = ContextVar("is_ours", default=False)


async def start(consumer: Any) -> None:
    """Starts an aiokafka consumer. The tasks that it spawns inherit the mark."""
    mark = _is_ours.set(True)
    try:
        await consumer.start()
    finally:
        _is_ours.reset(mark)


class Batches:
    """Also ends a fetch early once it has unpacked enough, since Kafka limits only the compressed size."""

    def __init__(self, raw: bytes) -> None:
        self._raw = raw
        self._batches = MemoryRecords(raw)
        self._position = 0
        self._unpacked = 0

    def size_in_bytes(self) -> int:
        return len(self._raw)

    def has_next(self) -> bool:
        return self._unpacked < limits.FETCH_BYTES and bool(self._batches.has_next())

    def next_batch(self) -> Any:
        batch, first = self._batches.next_batch(), self._position
        _, length, magic = _FRAME.unpack_from(self._raw, first)
        self._position += _BEFORE_LENGTH + length
        if magic < 2 or batch.is_control_batch:
            return batch
        try:
            if not batch.validate_crc():
                raise ValueError("its checksum is wrong")
            records = list(batch)
        except Exception as error:  # each codec has errors of its own
            records = _salvage(self._raw[first : self._position], error)
        self._unpacked += sum([len(record.value or b"") for record in records])
        return _Batch(batch, records)


class _Batch:
    __slots__ = ("_records", "base_offset", "is_transactional", "next_offset", "producer_id")
    is_control_batch = False

    def __init__(self, batch: Any, records: list[Any]) -> None:
        self.base_offset, self.next_offset = batch.base_offset, batch.next_offset
        self.producer_id, self.is_transactional = batch.producer_id, batch.is_transactional
        self._records = records

    def validate_crc(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return iter(self._records)


class _Salvaged(NamedTuple):
    offset: int
    timestamp: int
    timestamp_type: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]
    checksum: None = None


def _salvage(raw: bytes, error: Exception) -> list[_Salvaged]:
    batch = _DefaultRecordBatchPy(raw)
    if isinstance(error, UnicodeDecodeError):
        try:
            return list(_with_any_header_names(batch))
        except (IndexError, ValueError) as worse:
            error = worse
    reason = f"the batch of offsets {batch.base_offset} to {batch.next_offset - 1} is corrupt: {error}"
    mark: list[tuple[str, bytes | None]] = [(DAMAGED, reason.encode(errors="replace"))]
    return [_Salvaged(batch.next_offset - 1, batch.max_timestamp, batch.timestamp_type, None, raw, mark)]


def _with_any_header_names(batch: Any) -> Iterator[_Salvaged]:
    batch._maybe_uncompress()
    buffer, position = batch._buffer, batch._pos

    def number() -> int:
        nonlocal position
        value, position = decode_varint(buffer, position)
        return int(value)

    def field() -> bytes | None:
        nonlocal position
        if (length := number()) < 0:
            return None
        position += length
        return bytes(buffer[position - length : position])

    while position < len(buffer):
        _length, _attributes, delay, step, key, value = (
            number(),
            number(),
            number(),
            number(),
            field(),
            field(),
        )
        raw_headers = [(field() or b"", field()) for _ in range(number())]
        headers = [(name.decode(errors="backslashreplace"), content) for name, content in raw_headers]
        if any(name.encode() != raw for (name, _), (raw, _) in zip(headers, raw_headers, strict=True)):
            headers.append((DAMAGED, b"the name of a header is not UTF-8"))
        time = batch.max_timestamp if batch.timestamp_type else batch.first_timestamp + delay
        yield _Salvaged(batch.base_offset + step, time, batch.timestamp_type, key, value, headers)


fetcher.MemoryRecords = lambda raw: Batches(raw) if _is_ours.get() else MemoryRecords(raw)
