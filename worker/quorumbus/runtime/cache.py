"""The cases that a partition keeps in memory: the most recently used, within a count and a weight."""

from collections import OrderedDict
from collections.abc import Collection, Iterable

from quorumbus import limits
from quorumbus.store.partitions import StoredCase


class CaseCache:
    def __init__(self, most_cases: int, most_bytes: int) -> None:
        self.cases: OrderedDict[str, StoredCase] = OrderedDict()
        self.typical_weight = limits.MIB
        """Of a case in the last batch."""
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
        before = after = 0
        for stored in batch:
            cases.move_to_end(stored.id)
            before += weights.get(stored.id, 0)
            after += stored.weight
            weights[stored.id] = stored.weight
        self._weight += after - before
        if batch:
            self.typical_weight = after // len(batch) + 1
        while len(cases) > max(len(batch), 4) and (
            len(cases) > self._most_cases or self._weight > self._most_bytes
        ):
            self._weight -= weights.pop(cases.popitem(last=False)[0], 0)
