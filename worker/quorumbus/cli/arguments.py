"""Kinds of argument that several commands take."""

from contextlib import suppress

from click import BadParameter

from quorumbus import times, values
from quorumbus.values import Json, JsonObject

_EXAMPLE = """as in '{"amount": 5}'"""


def json_value(text: str) -> Json:
    try:
        return values.parse(text.encode())
    except ValueError as error:
        raise BadParameter(f"{error}; write it {_EXAMPLE}") from None


def json_object(text: str) -> JsonObject:
    if not isinstance(value := json_value(text), dict):
        raise BadParameter(f"it must be a JSON object, {_EXAMPLE}")
    return value


def duration(text: str) -> int:
    try:
        return times.parse_duration(text)
    except ValueError as error:
        raise BadParameter(str(error)) from None


def when(text: str) -> int:
    """An instant, given as a timestamp or as how long ago it was."""
    with suppress(ValueError):
        return max(0, times.now() - times.parse_duration(text))
    with suppress(ValueError):
        return times.parse_instant(text)
    raise BadParameter(f"{text!r} is neither a duration such as 2h nor a time such as 2027-01-04T17:00:00Z")
