"""How far a pool has come in one partition of a task topic, where tasks finish in any order."""

from itertools import islice

import msgspec

from quorumbus.bus.base import Position

_NOTED = 200  # open offsets in a commit's metadata, of which a broker takes 4,096 bytes
_decode_note = msgspec.json.Decoder(list[int]).decode


class Progress:
    """The committed offset is the first open one. The commit's metadata lists the open offsets and then
    the first unread one, so that the next reader does not repeat all that finished behind a slow task."""

    def __init__(self, committed: Position) -> None:
        self.next = committed.offset
        """The first offset that has not been read."""
        self.open: dict[int, None] = {}
        """Read and not yet answered, in order."""
        try:
            noted = _decode_note(committed.metadata)
        except msgspec.DecodeError:  # there is none, or it is another client's
            noted = []
        self._were_open = dict.fromkeys(noted[:-1])
        self._were_read = noted[-1] if noted else 0

    def read(self, offset: int) -> bool:
        """Whether the record is still to be dealt with."""
        self.next = offset + 1
        return offset >= self._were_read or offset in self._were_open

    def position(self) -> Position:
        to_come = (offset for offset in self._were_open if offset >= self.next)
        noted = [*islice(self.open, _NOTED), *to_come, max(self.next, self._were_read)][:_NOTED]
        return Position(noted[0], msgspec.json.encode(noted).decode() if len(noted) > 1 else "")
