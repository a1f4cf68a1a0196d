"""Apache Kafka as one process on loopback, from its Maven artifacts."""

import base64
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from rig.machine import LOOPBACK, Unavailable, cache_folder, free_port, program
from rig.process import Process

VERSION = "4.4.0"
STARTED = "Kafka Server started"
SINGLE_NODE = {
    "node.id": 1,
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
}
# Starts sooner and spends less on compiling, but is slower under load: not for measuring.
QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")

_LOGGING = (
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
)
_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>quorumbus</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""


def kafka_jars() -> Path:
    """The folder of the broker's jars, which Maven fills on first use."""

    def resolve(folder: Path) -> None:
        (folder / "pom.xml").write_text(_POM)
        command = [program("mvn", "Maven"), "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=."]
        maven = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if maven.returncode:
            raise Unavailable(f"Maven could not fetch Kafka {VERSION}: {maven.stdout[-1000:]}{maven.stderr}")

    return cache_folder(f"kafka-{VERSION}", resolve)


class Kafka(Process):
    """A KRaft broker with its data under `folder`, and a plaintext listener at `address`.

    `listeners` adds listeners by name and protocol, such as `{"SECURE": "SASL_SSL"}`; each one's
    HOST:PORT is then in `addresses`. `properties` are added to the broker's, and win.
    """

    def __init__(
        self,
        folder: Path,
        *,
        port: int | None = None,
        heap_mb: int = 512,
        listeners: Mapping[str, str] | None = None,
        properties: Mapping[str, object] | None = None,
        jvm_options: Sequence[str] = QUICK_JVM,
        format_options: Sequence[str] = (),
    ) -> None:
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.addresses = {name: f"{LOOPBACK}:{free_port()}" for name in protocols}
        self.address = self.addresses["PLAINTEXT"] = f"{LOOPBACK}:{port or free_port()}"
        self._data = folder / "kafka-data"
        self._config = folder / "kafka.properties"
        self._format_options = format_options
        self._java = [program("java", "Java 17 or later"), "-cp", f"{kafka_jars()}/*", *_LOGGING]
        settings = {
            **SINGLE_NODE,
            "log.dirs": self._data,
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "listeners": ",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            **(properties or {}),
        }
        folder.mkdir(parents=True, exist_ok=True)
        self._config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        super().__init__(
            [*self._java, f"-Xmx{heap_mb}m", *jvm_options, "kafka.Kafka", self._config],
            folder / "kafka.log",
            ready=lambda: STARTED in self.log,
        )

    def start(self, *, wait: bool = True) -> Self:
        if not (self._data / "meta.properties").exists():
            self._format()
        return super().start(wait=wait)

    def _format(self) -> None:
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        options = [f"--cluster-id={cluster}", f"--config={self._config}", *self._format_options]
        command = [*self._java, *QUICK_JVM, "kafka.tools.StorageTool", "format", *options]
        tool = subprocess.run(command, capture_output=True, text=True)
        if tool.returncode:
            raise RuntimeError(f"Kafka (which needs Java 17 or later) did not format:\n{tool.stderr}")
