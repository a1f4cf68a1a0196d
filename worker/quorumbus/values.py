"""JSON values, with numbers kept exact and nesting bounded."""

import json
from decimal import Decimal
from typing import Any

import msgspec

from quorumbus import limits

Json = Any
JsonObject = dict[str, Any]
_CONTAINERS = frozenset({dict, list})


class BadValue(ValueError):
    """A value that is not JSON, or is past a limit."""


def exact_number(text: str) -> float | Decimal:
    """A float where that loses no digit, else a Decimal."""
    number = float(text)
    return number if repr(number) == text or Decimal(repr(number)) == Decimal(text) else Decimal(text)


def _from_model(value: Any) -> Any:
    if not hasattr(value, "model_dump"):
        raise TypeError(f"it holds a value of type {type(value).__name__}")
    return value.model_dump(by_alias=True)


_encoder = msgspec.json.Encoder(decimal_format="number", enc_hook=_from_model)
encode, encode_lines = _encoder.encode, _encoder.encode_lines
decode = msgspec.json.Decoder(float_hook=exact_number).decode
_encode_sorted = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


def parse(text: bytes) -> Json:
    """Decodes JSON from outside, refusing nesting that would crash jq."""
    try:
        value = decode(text)
    except RecursionError:
        raise _too_deep() from None
    except (ValueError, ArithmeticError) as error:
        raise BadValue(f"not valid JSON: {error}") from None
    if len(text) > 2 * limits.JSON_DEPTH and text.count(b"{") + text.count(b"[") > limits.JSON_DEPTH:
        _check_depth(value)
    return value


def dump(value: object, what: str) -> bytes:
    """Encodes a value that is about to be stored or sent, within the size limit."""
    try:
        text = encode(value)
    except RecursionError:
        raise _too_deep() from None
    except (TypeError, ValueError) as error:
        raise BadValue(f"{what} is not JSON: {error}") from None
    if len(text) > limits.VALUE_BYTES:
        raise BadValue(f"{what} is {len(text):,} bytes, over the limit of {limits.VALUE_BYTES:,}")
    return text


def from_python(value: object, what: str) -> Json:
    """A plain JSON copy of what users' code made."""
    text = dump(value, what)
    if b"null" in text:  # which is what msgspec makes of NaN and infinity
        try:
            json.dumps(msgspec.to_builtins(value, enc_hook=_from_model), allow_nan=False)
        except ValueError:
            raise BadValue(f"{what} holds NaN or infinity, which JSON cannot") from None
    return parse(text)


def copy(value: Json) -> Json:
    return decode(encode(value))


def canonical(value: Json) -> bytes:
    """Equal for equal JSON values, whatever their key order, and whether 1 is written 1.0."""
    return _encode_sorted(_whole_numbers(value))


def same(left: Json, right: Json) -> bool:
    """JSON equality: Python alone takes true for 1."""
    if left != right:
        return False
    return left is right or type(left) is str or canonical(left) == canonical(right)


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else encode(value).decode()


def clipped(message: str) -> str:
    """Short enough to store, and free of lone surrogates, which JSON cannot hold."""
    if len(message) > limits.ERROR_CHARS:
        message = message[: limits.ERROR_CHARS] + "..."
    return message.encode(errors="replace").decode()


def _whole_numbers(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _whole_numbers(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(member) for member in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _check_depth(value: Json) -> None:
    level: list[Json] = [[value]]
    for _ in range(limits.JSON_DEPTH + 1):
        level = [
            member
            for container in level
            for member in (container.values() if type(container) is dict else container)
            if type(member) in _CONTAINERS
        ]
        if not level:
            return
    raise _too_deep()


def _too_deep() -> BadValue:
    return BadValue(f"nested deeper than {limits.JSON_DEPTH} levels")
