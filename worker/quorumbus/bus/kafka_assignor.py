"""Spreads partitions evenly, and moves as few as it can.

aiokafka's own sticky assignor never learns the generation, so a member that wakes from a pause takes
partitions back from those that are running them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata

Place = tuple[str, int]


class Holding(msgspec.Struct):
    """What a member was given last, and in which round."""

    round: int = 0
    places: list[Place] = []


def spread(readers: Mapping[Place, list[str]], holdings: Mapping[str, Holding]) -> dict[str, list[Place]]:
    """`readers` gives the members that subscribe to each partition."""
    owners = {
        place: member
        for member in sorted(holdings, key=lambda member: holdings[member].round)
        for place in holdings[member].places
        if member in readers.get(place, ())
    }
    shares: dict[str, list[Place]] = {member: [] for member in holdings}
    for place, member in owners.items():
        shares[member].append(place)

    def least_busy(place: Place) -> str:
        return min(readers[place], key=lambda member: (len(shares[member]), member))

    for place in sorted(readers.keys() - owners.keys()):
        shares[least_busy(place)].append(place)
    while move := next(
        (
            (member, place)
            for member in sorted(shares, key=lambda member: -len(shares[member]))
            for place in shares[member]
            if len(shares[least_busy(place)]) + 1 < len(shares[member])
        ),
        None,
    ):
        giver, place = move
        shares[least_busy(place)].append(place)
        shares[giver].remove(place)
    return shares


class StickyAssignor:
    name = "quorumbus-sticky"

    def __init__(self) -> None:
        self._holding = Holding()

    def metadata(self, topics: Iterable[str]) -> Any:
        return ConsumerProtocolMemberMetadata(0, list(topics), msgspec.json.encode(self._holding))

    def assign(self, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
        holdings = {name: msgspec.json.decode(m.user_data, type=Holding) for name, m in members.items()}
        readers: dict[Place, list[str]] = defaultdict(list)
        for name, member in members.items():
            for topic in member.subscription:
                for number in cluster.partitions_for_topic(topic) or ():
                    readers[topic, number].append(name)
        this_round = str(max(holding.round for holding in holdings.values()) + 1).encode()
        return {
            name: ConsumerProtocolMemberAssignment(0, _by_topic(places), this_round)
            for name, places in spread(readers, holdings).items()
        }

    def on_assignment(self, assignment: Any) -> None:
        self._holding = Holding(int(assignment.user_data), [tuple(p) for p in assignment.partitions()])


def _by_topic(places: list[Place]) -> list[tuple[str, list[int]]]:
    numbers = defaultdict(list)
    for topic, number in sorted(places):
        numbers[topic].append(number)
    return list(numbers.items())
