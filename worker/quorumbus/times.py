"""Instants are whole milliseconds since the epoch; durations are whole milliseconds."""

import re
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
_NUMBER = r"\d+(?:\.\d+)?"
_PART = re.compile(rf"({_NUMBER})(ms|[dhms])")
_SHORT = re.compile(rf"(?:{_NUMBER}(?:ms|[dhms]) ?)+")
_ISO = re.compile(
    rf"P(?!$)(?:({_NUMBER})W)?(?:({_NUMBER})D)?(?:T(?!$)(?:({_NUMBER})H)?(?:({_NUMBER})M)?(?:({_NUMBER})S)?)?",
    re.IGNORECASE,
)
_ISO_UNITS = (7 * _UNITS["d"], _UNITS["d"], _UNITS["h"], _UNITS["m"], _UNITS["s"])
_LONGEST = 100 * 365 * _UNITS["d"]


def now() -> int:
    return time.time_ns() // 1_000_000


def parse_duration(text: object) -> int:
    if isinstance(text, str) and _SHORT.fullmatch(text):
        total = sum(Decimal(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    elif isinstance(text, str) and (iso := _ISO.fullmatch(text)):
        total = sum(
            Decimal(number or 0) * unit for number, unit in zip(iso.groups(), _ISO_UNITS, strict=True)
        )
    else:
        raise ValueError(f"{text!r} is not a duration; write a unit, as in 250ms, 30s, 1h30m, 7d or PT48H")
    if total > _LONGEST:
        raise ValueError(f"{text!r} is longer than 100 years")
    return round(total)


def format_duration(milliseconds: int) -> str:
    parts = []
    for unit, size in _UNITS.items():
        count, milliseconds = divmod(milliseconds, size)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


def parse_instant(text: object) -> int:
    """Reads an RFC 3339 timestamp. One without an offset is refused: it names no instant."""
    try:
        moment = datetime.fromisoformat(text.upper()) if isinstance(text, str) else None
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise ValueError(f"{text!r} is not a timestamp with an offset, such as 2027-01-04T17:00:00Z")
    return from_datetime(moment)


@lru_cache(maxsize=256)
def format_instant(instant: int) -> str:
    return to_datetime(instant).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def to_datetime(instant: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=instant)


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(milliseconds=1)
