"""The cases that a partition keeps in memory: the most recently used, within a count and a weight."""

from collections import OrderedDict
from collections.abc import Collection, Iterable

from quorumbus.store.partitions import StoredCase


class CaseCache:
    def __init__(self, most_cases: int, most_bytes: int) -> None:
        self.cases: OrderedDict[str, StoredCase] = OrderedDict()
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
        for stored in batch:
            cases.move_to_end(stored.id)
            self._weight += stored.weight - weights.get(stored.id, 0)
            weights[stored.id] = stored.weight
        while len(cases) > max(len(batch), 4) and (
            len(cases) > self._most_cases or self._weight > self._most_bytes
        ):
            self._weight -= weights.pop(cases.popitem(last=False)[0], 0)
