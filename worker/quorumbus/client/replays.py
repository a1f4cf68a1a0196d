"""A dead letter as a record that can be sent again."""

from quorumbus.bus.base import Outgoing
from quorumbus.engine.core import NOT_DEPLOYED
from quorumbus.events.commands import read_command
from quorumbus.events.incoming import BadEvent, read_record, refuse_reserved
from quorumbus.events.inputs import STARTS_NO_CASE
from quorumbus.events.topics import Topics
from quorumbus.runtime.dead_letters import DeadLetter


class NotReplayable(Exception):
    """Its text says why."""


def replay_record(letter: DeadLetter, topics: Topics, may_steer: bool) -> Outgoing:
    """It goes back where it came from and nowhere else, so a business record never becomes a command."""
    origin = letter.origin
    kind = topics.command_kinds.get(origin.topic)
    if letter.cut:
        raise NotReplayable("it was too large to be kept whole")
    if not origin.topic or (topics.is_own(origin.topic) and not kind):
        raise NotReplayable("it came from no topic of events, commands, votes or results")
    try:
        event = read_record(origin.value, origin.headers)
        if kind:
            read_command(event, kind, 0)
        else:
            refuse_reserved(event)
    except BadEvent as error:
        raise NotReplayable(f"it would be refused again: {error}") from None
    if kind and not may_steer:
        raise NotReplayable(f"{kind} are replayed only by position, or with --topic {origin.topic}")
    # Its case may have been forgotten since, and to start that anew could repeat what it did.
    had_case = letter.definition and not letter.reason.startswith(NOT_DEPLOYED)
    headers = [*origin.headers, STARTS_NO_CASE] if had_case else origin.headers
    return Outgoing(origin.topic, origin.key, [origin.value], None, headers)
