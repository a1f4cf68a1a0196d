"""The servers and workers of a run. Workers reach both servers through proxies."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from chaos.proxy import Proxy
from rig import Kafka, Redis, WorkerProcess, free_port, wait_until
from rig.machine import LOOPBACK

PARTITIONS = 6


@dataclass
class Servers:
    kafka: Kafka
    redis: Redis
    kafka_proxy: Proxy
    redis_proxy: Proxy


@contextmanager
def servers(folder: Path) -> Iterator[Servers]:
    with Proxy() as kafka_proxy, Proxy() as redis_proxy, ExitStack() as stack:
        port = free_port()
        advertised = f"PLAINTEXT://{LOOPBACK}:{port},PROXIED://{kafka_proxy.address}"
        kafka = Kafka(
            folder,
            port=port,
            listeners={"PROXIED": "PLAINTEXT"},
            properties={"advertised.listeners": advertised},
        )
        redis = stack.enter_context(Redis(folder))
        stack.enter_context(kafka)
        kafka_proxy.target_port = int(kafka.addresses["PROXIED"].rpartition(":")[2])
        redis_proxy.target_port = redis.port
        yield Servers(kafka, redis, kafka_proxy, redis_proxy)


class Fleet:
    """Starts workers again when they exit, as an orchestrator would."""

    def __init__(self, servers: Servers, folder: Path, prefix: str, without: str | None) -> None:
        self.workers: list[WorkerProcess] = []
        self.crashes = 0
        """Workers that had started, and then ended of themselves or badly."""
        self.ledger = folder / f"{prefix}.ledger"
        self._servers = servers
        self._folder = folder
        self._prefix = prefix
        self._without = without

    def add(self) -> None:
        worker = WorkerProcess(
            "chaos.app:app",
            folder=self._folder,
            kafka=self._servers.kafka_proxy.address,
            redis=f"redis://{self._servers.redis_proxy.address}",
            cwd=Path(__file__).parent.parent,
            env={"CHAOS_LEDGER": str(self.ledger), "CHAOS_WITHOUT": self._without or ""},
            prefix=self._prefix,
            partitions=PARTITIONS,
        )
        self.workers.append(worker.start(wait=False))

    def remove(self, worker: WorkerProcess) -> None:
        """One that has been sent SIGTERM."""
        self.crashes += worker.wait() != 0
        self.workers.remove(worker)

    def revive(self) -> None:
        for worker in self.workers:
            if not worker.running:
                self.crashes += "serving " in worker.log
                worker.start(wait=False)

    def wait_ready(self) -> None:
        def is_ready() -> bool:
            self.revive()
            return all(worker.ready() for worker in self.workers)

        wait_until(is_ready, "the workers to be ready", 120)

    def close(self) -> None:
        for worker in self.workers:
            worker.kill()
