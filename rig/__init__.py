"""Real servers and workers on loopback, for the tests, the chaos run and the benchmarks."""

from rig.kafka import Kafka
from rig.machine import Unavailable, cache_folder, free_port, program
from rig.process import Process, http_get, wait_until
from rig.redis import Redis
from rig.worker import WorkerProcess

__all__ = [
    "Kafka",
    "Process",
    "Redis",
    "Unavailable",
    "WorkerProcess",
    "cache_folder",
    "free_port",
    "http_get",
    "program",
    "wait_until",
]
