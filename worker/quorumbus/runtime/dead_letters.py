"""A dead letter is the original record, with headers that say why it is one and where it came from."""

from dataclasses import dataclass

from quorumbus import limits, values
from quorumbus.bus.base import DAMAGED, Outgoing, Record
from quorumbus.events.inputs import Origin

_PREFIX = "quorumbus_"
_CUT = (f"{_PREFIX}cut", b"true")
_ROOM = limits.RECORD_BYTES // 2  # for the value; the key and the headers get an eighth each


def origin_of(record: Record) -> Origin:
    return Origin(
        record.topic,
        record.partition,
        record.offset,
        record.timestamp,
        record.key,
        record.value,
        list(record.headers),
    )


def dead_letter(topic: str, origin: Origin, reason: str, definition: str = "", key: str = "") -> Outgoing:
    headers, room = [], _ROOM // 4
    for name, value in origin.headers:
        room -= len(name) + len(value or b"") + 10
        if room > 0 and not name.startswith(_PREFIX):
            headers.append((name, value))
    value, record_key = origin.value and origin.value[:_ROOM], origin.key and origin.key[: _ROOM // 4]
    details = {
        "reason": values.clipped(reason),
        "topic": origin.topic,
        "partition": str(origin.partition),
        "offset": str(origin.offset),
        "definition": definition,
        "key": key,
        "cut": "true" if room <= 0 or value != origin.value or record_key != origin.key else "",
    }
    headers += [(_PREFIX + name, text.encode()) for name, text in details.items() if text]
    return Outgoing(topic, record_key, [value], None, headers)


def damage_of(record: Record) -> str | None:
    headers = record.headers
    return (
        (headers[-1][1] or b"?").decode(errors="replace") if headers and headers[-1][0] == DAMAGED else None
    )


def shortened(letter: Outgoing) -> list[Outgoing]:
    """Half of a dead letter that its topic refused, or nothing if there is no more to cut."""
    value, key, headers = letter.values[0] or b"", letter.key or b"", letter.headers or []
    kept = [(n, v) for n, v in headers if n.startswith(_PREFIX) and n != _CUT[0]]
    if not (value or key or len(headers) > len(kept) + (_CUT in headers)):
        return []
    if value:
        kept = [(n, v) for n, v in headers if n != _CUT[0]]
    else:
        key = key[: len(key) // 2]
    return [Outgoing(letter.topic, key or None, [value[: len(value) // 2]], None, [*kept, _CUT])]


@dataclass(frozen=True)
class DeadLetter:
    position: str
    """PARTITION:OFFSET in the dead-letter topic."""
    time: int
    reason: str
    definition: str | None
    key: str | None
    cut: bool
    origin: Origin

    @classmethod
    def of(cls, record: Record) -> "DeadLetter":
        own = {
            name.removeprefix(_PREFIX): (value or b"").decode(errors="replace")
            for name, value in record.headers
            if name.startswith(_PREFIX)
        }
        headers = [(name, value) for name, value in record.headers if not name.startswith(_PREFIX)]
        place = own.get("topic", ""), _number(own.get("partition", "")), _number(own.get("offset", ""))
        return cls(
            f"{record.partition}:{record.offset}",
            record.timestamp,
            own.get("reason") or own.get("damaged", ""),
            own.get("definition"),
            own.get("key"),
            "cut" in own,
            Origin(*place, record.timestamp, record.key, record.value, headers),
        )


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 20 else -1
