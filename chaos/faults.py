"""The faults, and a seeded order for them."""

import random
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from chaos.stage import Fleet, Servers
from chaos.traffic import Traffic


class Faults:
    """Each method that stops something returns once work flows through every partition again."""

    def __init__(self, servers: Servers, fleet: Fleet, traffic: Traffic, patience: float) -> None:
        self._servers = servers
        self._fleet = fleet
        self._traffic = traffic
        self._patience = patience

    def kill(self, chance: random.Random) -> None:
        worker = chance.choice(self._fleet.workers)
        with self._servers.kafka_proxy.dropping("requests"):  # so that it dies with stored, unsent events
            time.sleep(0.3)
            worker.kill()
        probes = self._traffic.send_probes("kill")
        worker.start(wait=False)
        self._await(probes)

    def pause(self, chance: random.Random) -> None:
        """Until others have its partitions, so that it wakes believing that they are still its own."""
        worker = chance.choice(self._fleet.workers)
        worker.pause()
        self._await_probes(self._traffic.send_probes("pause"))
        worker.resume()
        time.sleep(1)
        self._recover()

    def stutter(self, chance: random.Random) -> None:
        worker = chance.choice(self._fleet.workers)
        worker.pause()
        time.sleep(chance.uniform(0.2, 1.5))
        worker.resume()
        self._recover()

    def scale(self, chance: random.Random) -> None:
        """Down from three workers or more, else up."""
        if len(self._fleet.workers) + chance.choice((0, 1)) <= 3:
            self._fleet.add()
            self._recover()
        else:
            self.replace(chance, again=False)

    def replace(self, chance: random.Random, again: bool = True) -> None:
        worker = chance.choice(self._fleet.workers)
        worker.terminate()
        self._await_probes(self._traffic.send_probes("sigterm"))
        self._fleet.remove(worker)
        if again:
            self._fleet.add()
        self._recover()

    def kill_redis(self, _: random.Random) -> None:
        self._servers.redis.restart()
        self._recover()

    def restart_kafka(self, chance: random.Random) -> None:
        if chance.random() < 0.5:
            self._servers.kafka.stop()
        self._servers.kafka.restart()
        self._recover()

    def drop_kafka_replies(self, chance: random.Random) -> None:
        self._servers.kafka_proxy.drop_replies(chance.randint(5, 30))
        self._recover()

    def drop_redis_replies(self, chance: random.Random) -> None:
        self._servers.redis_proxy.drop_replies(chance.randint(2, 10))

    def duplicates(self, chance: random.Random) -> None:
        self._traffic.send_duplicates(chance)

    def poison(self, _: random.Random) -> None:
        self._traffic.send_poison()

    def _recover(self) -> None:
        self._fleet.wait_ready()
        self._await_probes(self._traffic.send_probes("other"))

    def _await(self, probes: set[str]) -> None:
        self._await_probes(probes)
        self._fleet.wait_ready()

    def _await_probes(self, probes: set[str]) -> None:
        until = time.monotonic() + self._patience
        while any(probe in self._traffic.open for probe in probes) and time.monotonic() < until:
            time.sleep(0.02)


class Kind(NamedTuple):
    strike: Callable[[Faults, random.Random], None]
    share: int
    """Of a hundred faults."""
    seconds: float
    """About how long it takes. One that takes none strikes in the middle of another."""


KINDS = {
    "kill": Kind(Faults.kill, 8, 8),
    "pause": Kind(Faults.pause, 5, 8),
    "stutter": Kind(Faults.stutter, 6, 1.5),
    "scale": Kind(Faults.scale, 12, 2),
    "replace": Kind(Faults.replace, 4, 3),
    "kill-redis": Kind(Faults.kill_redis, 8, 2.5),
    "restart-kafka": Kind(Faults.restart_kafka, 2, 12),
    "drop-kafka-replies": Kind(Faults.drop_kafka_replies, 12, 1),
    "drop-redis-replies": Kind(Faults.drop_redis_replies, 19, 0),
    "duplicates": Kind(Faults.duplicates, 12, 0),
    "poison": Kind(Faults.poison, 12, 0),
}


def schedule(count: int, names: Sequence[str], chance: random.Random) -> list[tuple[str | None, list[str]]]:
    """Rounds of a fault that takes time, and those that overlap it. Each kind comes once before any twice."""
    turns = sorted(
        (repeat / KINDS[name].share, position, name)
        for position, name in enumerate(names)
        for repeat in range(count)
    )
    chosen = [name for _, _, name in turns[:count]]
    chance.shuffle(chosen)
    rounds: list[tuple[str | None, list[str]]] = [(name, []) for name in chosen if KINDS[name].seconds]
    rounds = rounds or [(None, [])]
    for name in chosen:
        if not KINDS[name].seconds:
            chance.choice(rounds)[1].append(name)
    return rounds
