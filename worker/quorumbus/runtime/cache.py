"""The cases that a partition keeps in memory: the most recently used, within a count and a weight."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence

from quorumbus import limits
from quorumbus.events.inputs import AnyInput, Hop
from quorumbus.store.partitions import StoredCase

_WORTH_KEEPING = 64 * limits.KIB  # for the late results of a case that has ended
_HOPS = {Hop}


class CaseCache:
    def __init__(self, most_cases: int, most_bytes: int) -> None:
        self.cases: OrderedDict[str, StoredCase] = OrderedDict()
        self.typical_weight = limits.MIB
        """Of a case in the last batch."""
        self.just_ended: OrderedDict[str, None] = OrderedDict()
        """Cases that were let go as they ended. A hop that is still on the bus need not read them."""
        self._weight = self._batch_cases = self._batch_weight = 0
        self._most_cases = most_cases
        self._most_bytes = most_bytes

    def lacks(self, inputs: Mapping[str, Sequence[AnyInput]]) -> list[str]:
        """The cases that would have to be read."""
        cases, just_ended = self.cases, self.just_ended
        return [
            identifier
            for identifier, messages in inputs.items()
            if identifier not in cases
            and not (identifier in just_ended and set(map(type, messages)) == _HOPS)
        ]

    def forget(self, identifiers: Iterable[str]) -> None:
        for identifier in identifiers:
            self.just_ended.pop(identifier, None)
            if stored := self.cases.pop(identifier, None):
                self._weight -= stored.cached_weight

    def used(self, stored: StoredCase) -> None:
        self._batch_cases += 1
        self._batch_weight += stored.weight
        if stored.ends_now and stored.weight < _WORTH_KEEPING:
            # Memory that is freed at once is used again while it is still in the processor's cache.
            del self.cases[stored.id]
            self._weight -= stored.cached_weight
            self.just_ended[stored.id] = None
        else:
            self.cases.move_to_end(stored.id)
            self._weight += stored.weight - stored.cached_weight
            stored.cached_weight = stored.weight

    def make_room(self) -> None:
        """Never at the last batch's cost: a huge case must not be read again for each turn."""
        cases, kept = self.cases, max(self._batch_cases, 4)
        if self._batch_cases:
            self.typical_weight = self._batch_weight // self._batch_cases + 1
        self._batch_cases = self._batch_weight = 0
        while len(self.just_ended) > self._most_cases:
            self.just_ended.popitem(last=False)
        while len(cases) > kept and (len(cases) > self._most_cases or self._weight > self._most_bytes):
            self._weight -= cases.popitem(last=False)[1].cached_weight
