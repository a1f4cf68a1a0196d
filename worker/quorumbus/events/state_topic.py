"""Reads the state topic's records back into typed events."""

from typing import Any

import msgspec

from quorumbus import values
from quorumbus.events.outgoing import LATE_RESULT, Event, LateResult, StateChange

_change = msgspec.json.Decoder(Event[StateChange], float_hook=values.exact_number).decode
_late_result = msgspec.json.Decoder(Event[LateResult], float_hook=values.exact_number).decode


def read_state_event(value: bytes | None) -> Event[Any] | None:
    """None for a record that no worker wrote."""
    try:
        return _change(value or b"")
    except (ValueError, RecursionError):
        pass
    try:
        event = _late_result(value or b"")
    except (ValueError, RecursionError):
        return None
    return event if event.type == LATE_RESULT else None
