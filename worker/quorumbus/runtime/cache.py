"""The cases that a partition keeps in memory: the most recently used, within a count and a weight."""

from collections import OrderedDict
from collections.abc import Collection, Iterable

from quorumbus import limits
from quorumbus.store.partitions import StoredCase

_WORTH_KEEPING = 64 * limits.KIB  # for the late results of a case that has ended


class CaseCache:
    def __init__(self, most_cases: int, most_bytes: int) -> None:
        self.cases: OrderedDict[str, StoredCase] = OrderedDict()
        self.typical_weight = limits.MIB
        """Of a case in the last batch."""
        self.just_ended: OrderedDict[str, None] = OrderedDict()
        """Cases that were let go as they ended. A hop that is still on the bus need not read them."""
        self._weights: dict[str, int] = {}
        self._weight = 0
        self._most_cases = most_cases
        self._most_bytes = most_bytes

    def forget(self, identifiers: Iterable[str]) -> None:
        for identifier in identifiers:
            self.cases.pop(identifier, None)
            self._weight -= self._weights.pop(identifier, 0)

    def used(self, batch: Collection[StoredCase]) -> None:
        """Makes room, but never at this batch's cost: a huge case must not be read again for each turn."""
        cases, weights = self.cases, self._weights
        before = after = gone = 0
        for stored in batch:
            if stored.ends_now and stored.weight < _WORTH_KEEPING:
                # Memory that is freed at once is used again while it is still in the processor's cache.
                del cases[stored.id]
                before += weights.pop(stored.id, 0)
                gone += stored.weight
                self.just_ended[stored.id] = None
                continue
            cases.move_to_end(stored.id)
            before += weights.get(stored.id, 0)
            after += stored.weight
            weights[stored.id] = stored.weight
        self._weight += after - before
        if batch:
            self.typical_weight = (after + gone) // len(batch) + 1
        while len(self.just_ended) > self._most_cases:
            self.just_ended.popitem(last=False)
        while len(cases) > max(len(batch), 4) and (
            len(cases) > self._most_cases or self._weight > self._most_bytes
        ):
            self._weight -= weights.pop(cases.popitem(last=False)[0], 0)
