"""A Kafka and a Redis by the best means at hand: given ones, else containers, else processes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import docker  # type: ignore[import-untyped]
from testcontainers.core.container import DockerContainer
from testcontainers.core.wait_strategies import LogMessageWaitStrategy

from rig import kafka, redis
from rig.machine import LOOPBACK, free_port


@contextmanager
def any_kafka(folder: Path) -> Iterator[str]:
    """Gives HOST:PORT."""
    if given := os.environ.get("QUORUMBUS_TEST_KAFKA"):
        yield given
    elif _docker_runs():
        port = free_port()
        with _kafka_container(port):
            yield f"{LOOPBACK}:{port}"
    else:
        with kafka.Kafka(folder) as server:
            yield server.address


@contextmanager
def any_redis(folder: Path) -> Iterator[str]:
    """Gives a URL."""
    if given := os.environ.get("QUORUMBUS_TEST_REDIS"):
        yield given
    elif _docker_runs():
        port = free_port()
        with _container("redis:8", 6379, port, redis.STARTED).with_command(["redis-server", *redis.DURABLE]):
            yield f"redis://{LOOPBACK}:{port}"
    else:
        with redis.Redis(folder) as server:
            yield server.url


def _docker_runs() -> bool:
    """Only a local engine will do, since its ports are published on loopback."""
    host = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock")
    if not (host.startswith("unix://") and Path(host.removeprefix("unix://")).exists()):
        return False
    try:
        return bool(docker.from_env(timeout=5).ping())
    except docker.errors.DockerException:
        return False


def _container(image: str, inside: int, outside: int, started: str) -> DockerContainer:
    container = DockerContainer(image)
    # with_bind_ports can only publish on every interface; Docker's client takes an address too.
    container.ports[str(inside)] = (LOOPBACK, outside)  # type: ignore[assignment]
    return container.waiting_for(LogMessageWaitStrategy(started))


def _kafka_container(port: int) -> DockerContainer:
    properties = {
        **kafka.SINGLE_NODE,
        # The broker reaches itself at the address that it advertises, so the port is the same inside.
        "listeners": f"PLAINTEXT://:{port},CONTROLLER://localhost:9093",
        "advertised.listeners": f"PLAINTEXT://{LOOPBACK}:{port}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "controller.quorum.voters": "1@localhost:9093",
    }
    container = _container(f"apache/kafka:{kafka.VERSION}", port, port, kafka.STARTED)
    for name, value in properties.items():
        container.with_env("KAFKA_" + name.upper().replace(".", "_"), str(value))
    return container
