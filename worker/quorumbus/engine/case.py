"""One case in memory. Every write is noted in `dirty`, so that a commit stores only what changed."""

import re
from collections import Counter, OrderedDict
from collections.abc import Iterable, Mapping
from functools import cached_property
from heapq import heapify, heappop, heappush
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import msgspec

from quorumbus import values
from quorumbus.engine.context import Context
from quorumbus.engine.records import FORMAT, Ballot, Call, Entry, Frame, Header, Item, PastEntry, Tally
from quorumbus.engine.states import RUNNING
from quorumbus.events.inputs import AnyInput

Value = TypeVar("Value")

# What an open case is doing. The store keeps an index for each of these, and for each end state.
WORKING = "WORKING"  # a local handler is in flight, so a new owner must resume it
WAITING = "WAITING"  # for a timer, a remote worker or a child
STALLED = "STALLED"  # only an input from outside can move it, and no timer bounds the wait
OPEN_STATUSES = (WORKING, WAITING, STALLED)

TAKEN = 1
HEADER = "@"
_TABLES: dict[str, tuple[str, Any]] = {
    "i": ("items", Item),
    "q": ("tallies", Tally),
    "k": ("calls", Call),
    "t": ("timers", tuple[int, int]),
    "s": ("seen", int),
    "v": ("events", dict[str, Any]),
    "b": ("ballots", Ballot),
    "f": ("frames", Frame),
    "p": ("parked", AnyInput),
    "n": ("notes", Any),
}
_TYPES = {prefix: kind for prefix, (_, kind) in _TABLES.items()}
_TYPES |= {HEADER: Header, "c": Entry, "e": Entry, "h": PastEntry}
_DECODERS = {
    prefix: msgspec.json.Decoder(kind, float_hook=values.exact_number).decode
    for prefix, kind in _TYPES.items()
}


_needs_escaping = re.compile(r"[^A-Za-z0-9_.~-]").search


def _escaped(text: str) -> str:
    return quote(text, safe="") if _needs_escaping(text) else text


class UnknownFormat(Exception):
    pass


def read_header(text: str | bytes) -> Header:
    if (found := values.decode(text)[0]) != FORMAT:
        raise UnknownFormat(f"a case is stored in format {found}, and this release reads format {FORMAT}")
    header: Header = _DECODERS[HEADER](text)
    return header


class Items(dict[str, Item]):
    """Items begin PENDING, and are stored only once they change."""

    __slots__ = ()

    def __missing__(self, name: str) -> Item:
        item = self[name] = Item(name)
        return item


class Table(dict[str, Value], Generic[Value]):
    __slots__ = ("dirty", "prefix")
    dirty: dict[str, Any]
    prefix: str

    def put(self, key: str, value: Value) -> None:
        self[key] = self.dirty[self.prefix + key] = value

    def drop(self, key: str) -> None:
        if self.pop(key, None) is not None:
            self.dirty[self.prefix + key] = None


class FrameIndex:
    """Lookups over the frames, rebuilt when a case is loaded."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self.children: dict[int, dict[int, Frame]] = {}
        self.waiters: dict[str, OrderedDict[int, Frame]] = {}
        self.holders: dict[str, dict[int, Frame]] = {}
        self.live: Counter[str] = Counter()
        for frame in sorted(frames, key=lambda frame: frame.id):
            self.children.setdefault(frame.parent, {})[frame.id] = frame
            self.live[frame.owner] += frame.live
            if frame.holds:
                self.holders.setdefault(frame.holds, {})[frame.id] = frame
            for key in frame.waits:
                self.waiters.setdefault(key, OrderedDict())[frame.id] = frame


class Case:
    def __init__(self, header: Header) -> None:
        self.header = header
        self.dirty: dict[str, Any] = {}
        """Stored field to its new value, or to None if it is gone. The header is always written."""
        self.items = Items()
        self.context = Context(header, self.dirty)
        self.tallies: Table[Tally] = self._table("q")
        self.calls: Table[Call] = self._table("k")
        self.timers: Table[tuple[int, int]] = self._table("t")
        """Name to (due, order of arming)."""
        self.seen: Table[int] = self._table("s")
        """Each input's source and id, to TAKEN or to the time at which it was refused."""
        self.events: Table[dict[str, Any]] = self._table("v")
        """The events that fired triggers."""
        self.ballots: Table[Ballot] = self._table("b")
        self.frames: Table[Frame] = self._table("f")
        self.parked: Table[AnyInput] = self._table("p")
        """Inputs that came after a timer which has not been fired yet."""
        self.notes: Table[Any] = self._table("n")
        """Small facts under prefixed names: answers, signals, channels, run counters, step outputs."""
        self.source = f"/quorumbus/{_escaped(header.definition)}/{_escaped(header.key)}"

        self.projected: dict[str, Any] = {}
        """A cache of running bindings' projected inputs."""
        self.queues: dict[str, list[int]] = {}
        """A cache of the bindings that wait their turn in each sequential scope."""
        self._timer_heap: list[tuple[int, int, str]] = []

    def _table(self, prefix: str) -> Table[Any]:
        table: Table[Any] = Table()
        table.dirty, table.prefix = self.dirty, prefix
        return table

    @cached_property
    def frame_index(self) -> FrameIndex:
        return FrameIndex(self.frames.values())

    def drop_frames(self) -> None:
        for key in list(self.frames):
            self.frames.drop(key)
        self.frame_index = FrameIndex(())

    def arm(self, name: str, due: int) -> None:
        self.header.serial += 1
        self.timers.put(name, (due, self.header.serial))
        heappush(self._timer_heap, (due, self.header.serial, name))
        if len(self._timer_heap) > 2 * len(self.timers) + 16:
            self._rebuild_timer_heap()

    def next_timer(self) -> tuple[int, int, str] | None:
        """The (due, order, name) of the earliest timer."""
        heap = self._timer_heap
        while heap:
            first = heap[0]
            if (armed := self.timers.get(first[2])) and armed[1] == first[1]:
                return first
            heappop(heap)
        return None

    def open_ballots(self) -> list[Ballot]:
        return [ballot for ballot in self.ballots.values() if ballot.notice.verdict is None]

    def status(self) -> str:
        header = self.header
        if header.state != RUNNING:
            return header.state
        if header.local_calls:
            return WORKING
        return WAITING if self.timers or self.calls or header.pending or header.children else STALLED

    def take_changes(self) -> tuple[list[str], bytes]:
        """The fields that changed, and a line of JSON for each: `null` if it is to be deleted."""
        dirty = self.dirty
        dirty[HEADER] = self.header
        changes = list(dirty), values.encode_lines(dirty.values())
        dirty.clear()
        return changes

    @classmethod
    def load(cls, fields: Mapping[str, str | bytes]) -> "Case":
        case = cls(read_header(fields[HEADER]))
        context_fields = {}
        for field, text in fields.items():
            value = _DECODERS[field[0]](text)
            if field[0] in _TABLES:
                getattr(case, _TABLES[field[0]][0])[field[1:]] = value
            elif field != HEADER:
                context_fields[field] = value
        held = (item.snapshot for item in case.items.values() if item.snapshot is not None)
        case.context.restore(context_fields, held)
        case._rebuild_timer_heap()
        return case

    def _rebuild_timer_heap(self) -> None:
        self._timer_heap = [(due, order, name) for name, (due, order) in self.timers.items()]
        heapify(self._timer_heap)
