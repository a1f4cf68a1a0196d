"""Loads the cases of one batch, and runs the engine on them. Nothing here is stored or sent."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from quorumbus import limits
from quorumbus.bus.base import Outgoing
from quorumbus.engine.case import Case
from quorumbus.engine.core import Engine
from quorumbus.engine.turn import Effects
from quorumbus.events.inputs import AnyInput, EventArrived, Hop, Result
from quorumbus.runtime.cache import CaseCache
from quorumbus.runtime.services import Services
from quorumbus.store.keys import case_id
from quorumbus.store.partitions import REPLACES, PartitionStore, StoredCase

Chore = Callable[[Case, Effects], None]


class TooManyCases(Exception):
    """To read into memory at once."""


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

    def identifiers(self) -> list[str]:
        found = [case_id(message.definition, message.key) for message in self.inputs]
        return [*found, *self.due, *(identifier for identifier, _ in self.chores)]

    def take_first_half(self, stored_offset: int) -> Work:
        """The offset stays with the second half, and no timer gets ahead of an input."""
        half = (len(self.inputs) + len(self.due) + len(self.chores)) // 2
        inputs, self.inputs = self.inputs[:half], self.inputs[half:]
        half -= len(inputs)
        due, self.due = self.due[:half], self.due[half:]
        half -= len(due)
        chores, self.chores = self.chores[:half], self.chores[half:]
        return Work(stored_offset, 0 if self.inputs else self.horizon, inputs, due, chores)


class Turns:
    def __init__(self, services: Services, store: PartitionStore, epoch: str, launched: set[str]) -> None:
        self.cache = CaseCache(
            limits.CACHED_CASES // services.partitions, limits.CACHED_BYTES // services.partitions
        )
        self._services = services
        self._store = store
        self._engine = Engine(services.deployment.catalog, epoch)
        self._launched = launched

    async def load(self, identifiers: list[str], inputs: Sequence[AnyInput]) -> dict[str, StoredCase]:
        """Those of the cases that exist, with every definition that their turns can need."""
        deployment, outlast = self._services.deployment, self._services.outages.outlast
        cached, just_ended = self.cache.cases, self.cache.just_ended
        wanted = dict.fromkeys(
            identifier
            for identifier, message in zip_longest(identifiers, inputs)
            if type(message) is not Hop or identifier not in just_ended
        )
        versions = {message.version for message in inputs if type(message) is EventArrived}
        missing = [identifier for identifier in wanted if identifier not in cached]
        if len(missing) > max(8, limits.LOADED_BYTES // self.cache.typical_weight):
            raise TooManyCases
        for identifier in missing:
            just_ended.pop(identifier, None)  # it may be about to be retried, or started anew
        loaded = await outlast(self._store.load, missing) if missing else []
        versions.update(stored.case.header.version for stored in loaded)
        if unknown := versions.difference(deployment.catalog.versions):
            await outlast(deployment.load, unknown)
        for stored in loaded:
            if stored.case.header.version not in deployment.catalog.versions:
                raise LookupError(f"its definition, {stored.case.header.version}, cannot be read")
            cached[stored.id] = stored
        return {identifier: cached[identifier] for identifier in wanted if identifier in cached}

    def take(self, work: Work, identifiers: list[str], cases: dict[str, StoredCase], now: int) -> Effects:
        """Leaves in `cases` those that are to be stored."""
        effects, apply = Effects(), self._engine.apply
        expired = {
            identifier: stored
            for identifier, stored in cases.items()
            if (ended := stored.case.header.ended) is not None and ended + self.retention(stored) < now
        }
        for identifier in expired:  # Redis may drop them at any moment
            del cases[identifier]
        self.cache.forget(expired)
        for identifier, message in zip(identifiers, work.inputs, strict=False):
            if type(message) is Result:
                self._launched.discard(message.token)
            if stored := cases.get(identifier):
                apply(stored.case, message, now, effects)
            elif started := apply(None, message, now, effects):
                fresh = cases[identifier] = self.cache.cases[identifier] = StoredCase(identifier, started)
                if identifier in expired:
                    fresh.revision, fresh.index = REPLACES, expired[identifier].index
        for stored in cases.values() if work.due else ():
            if stored.case.timers:
                self._engine.advance(stored.case, work.horizon, now, effects)
        for identifier, chore in work.chores:
            if identifier in cases:
                chore(cases[identifier].case, effects)
        return effects

    def retention(self, stored: StoredCase) -> int:
        return self._engine.catalog.versions[stored.case.header.version].retention

    def abort(self, error: Exception, now: int) -> Chore:
        """A chore that ends a case as an error inside the engine would."""
        return lambda case, effects: self._engine.abort(case, error, now, effects)
