"""Loads the cases of one batch, and runs the engine on them. Nothing here is stored or sent."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from quorumbus import limits
from quorumbus.bus.base import Outgoing
from quorumbus.engine.case import Case
from quorumbus.engine.core import Engine
from quorumbus.engine.turn import Effects
from quorumbus.events.inputs import OPENING, AnyInput, EventArrived, Result
from quorumbus.runtime.cache import CaseCache
from quorumbus.runtime.services import Services
from quorumbus.store.keys import case_id
from quorumbus.store.partitions import REPLACES, PartitionStore, StoredCase

Chore = Callable[[Case, Effects], None]
InputsByCase = dict[str, list[AnyInput]]

_EMPTY_LOADS = 16  # in a row, after which cases that are not in memory are presumed to be new


class TooManyCases(Exception):
    """To read into memory at once."""


class WronglyPresumed(Exception):
    """A case that was not looked for exists, or may."""


@dataclass(slots=True)
class Work:
    """What one commit is to hold, in this order."""

    offset: int
    """The inbox offset that is reached once it is done."""
    horizon: int = 0
    inputs: Sequence[AnyInput] = ()
    due: Sequence[str] = ()
    chores: Sequence[tuple[str, Chore]] = ()
    letters: Sequence[Outgoing] = ()
    postponed: Sequence[str] = ()
    """Cases whose timers cannot be fired now."""
    must_commit: bool = False
    leaving: bool = False

    def __len__(self) -> int:
        return len(self.inputs) + len(self.due) + len(self.chores)

    def by_case(self) -> InputsByCase:
        """Has every case that the work is about, also those with no input."""
        found: InputsByCase = {}
        key = definition = None
        for message in self.inputs:
            if message.key != key or message.definition != definition:
                key, definition = message.key, message.definition
                own = found.setdefault(case_id(definition, key), [])
            own.append(message)
        for identifier in self.due:
            found.setdefault(identifier, [])
        for identifier, _ in self.chores:
            found.setdefault(identifier, [])
        return found

    def take_first(self, count: int, stored_offset: int) -> Work:
        """The offset stays with the rest, and no timer gets ahead of an input."""
        inputs, self.inputs = self.inputs[:count], self.inputs[count:]
        count -= len(inputs)
        due, self.due = self.due[:count], self.due[count:]
        count -= len(due)
        chores, self.chores = self.chores[:count], self.chores[count:]
        return Work(stored_offset, 0 if self.inputs else self.horizon, inputs, due, chores)


class Turns:
    def __init__(self, services: Services, store: PartitionStore, epoch: str, launched: set[str]) -> None:
        self.cache = CaseCache(
            limits.CACHED_CASES // services.partitions, limits.CACHED_BYTES // services.partitions
        )
        self.presumed_new: set[str] = set()
        """The cases of this batch that were not looked for. Its commit fails if one of them exists."""
        self._services = services
        self._store = store
        self._engine = Engine(services.deployment.catalog, epoch)
        self._launched = launched
        self._empty_loads = 0

    async def load(self, work: Work, inputs: InputsByCase) -> None:
        """Caches those of the cases that exist, with every definition that their turns can need."""
        deployment, outlast = self._services.deployment, self._services.outages.outlast
        missing, loaded = self.cache.lacks(inputs), []
        versions = {message.version for message in work.inputs if type(message) is EventArrived}
        self.presumed_new = set()
        if missing and self._are_likely_new(missing, work, inputs):
            self.presumed_new = set(missing)
        elif missing:
            if len(missing) > max(8, limits.LOADED_BYTES // self.cache.typical_weight):
                raise TooManyCases
            loaded = await outlast(self._store.load, missing)
            self._empty_loads = 0 if loaded else self._empty_loads + 1
            versions.update(stored.case.header.version for stored in loaded)
        if unknown := versions.difference(deployment.catalog.versions):
            await outlast(deployment.load, unknown)
        for identifier in missing:
            self.cache.just_ended.pop(identifier, None)  # it may be about to be retried, or started anew
        for stored in loaded:
            if stored.case.header.version not in deployment.catalog.versions:
                raise LookupError(f"its definition, {stored.case.header.version}, cannot be read")
            self.cache.cases[stored.id] = stored

    def stop_presuming(self) -> None:
        self._empty_loads = 0

    def take(self, work: Work, inputs: InputsByCase, now: int, effects: Effects) -> Iterator[StoredCase]:
        """Gives each case as soon as it has had its turns, while the processor's cache still holds it."""
        cached, apply = self.cache.cases, self._engine.apply
        chores: dict[str, list[Chore]] = {}
        for identifier, chore in work.chores:
            chores.setdefault(identifier, []).append(chore)
        for identifier, messages in inputs.items():
            stored, expired = cached.get(identifier), None
            if stored and stored.ended is not None and stored.ended + self.retention(stored) < now:
                stored, expired = None, stored  # Redis may drop it at any moment
                self.cache.forget([identifier])
            for message in messages:
                if type(message) is Result:
                    self._launched.discard(message.token)
                if stored:
                    apply(stored.case, message, now, effects)
                elif started := apply(None, message, now, effects):
                    stored = cached[identifier] = StoredCase(identifier, started)
                    if expired:
                        stored.revision, stored.index = REPLACES, expired.index
            if stored:
                if work.due and stored.case.timers:
                    self._engine.advance(stored.case, work.horizon, now, effects)
                for chore in chores.get(identifier, ()):
                    chore(stored.case, effects)
                yield stored
            elif identifier in self.presumed_new:
                raise WronglyPresumed  # no commit would check that there is no such case

    def retention(self, stored: StoredCase) -> int:
        return self._engine.catalog.versions[stored.case.header.version].retention

    def abort(self, error: Exception, now: int) -> Chore:
        """A chore that ends a case as an error inside the engine would."""
        return lambda case, effects: self._engine.abort(case, error, now, effects)

    def _are_likely_new(self, missing: list[str], work: Work, inputs: InputsByCase) -> bool:
        """A wrong guess has its batch decided twice, which would repeat its chores and its spans."""
        if self._empty_loads < _EMPTY_LOADS or work.chores or self._services.handlers.tracing:
            return False
        return self.cache.just_ended.keys().isdisjoint(missing) and all(
            inputs[identifier] and type(inputs[identifier][0]) in OPENING for identifier in missing
        )
