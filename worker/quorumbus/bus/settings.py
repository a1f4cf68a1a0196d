"""How to reach Kafka."""

import ssl
from dataclasses import dataclass, field
from typing import Any

from quorumbus.errors import SetupError


@dataclass(frozen=True)
class KafkaSettings:
    servers: str
    """HOST:PORT, or several with commas between."""
    security_protocol: str = "PLAINTEXT"
    sasl_mechanism: str = "PLAIN"
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    replication_factor: int | None = None
    """For the topics that a worker creates: by default 3, or the number of brokers if that is less."""

    def client_options(self) -> dict[str, Any]:
        protocol = self.security_protocol.upper()
        if "@" in self.servers or "/" in self.servers:
            raise SetupError("--kafka takes HOST:PORT, with no scheme and no credentials")
        if (self.username or self.password) and not protocol.startswith("SASL"):
            raise SetupError("a Kafka user name or password needs --kafka-security-protocol SASL_SSL")
        if (self.ca_file or self.cert_file or self.key_file) and not protocol.endswith("SSL"):
            raise SetupError("Kafka certificates need --kafka-security-protocol SSL or SASL_SSL")
        options: dict[str, Any] = {
            "bootstrap_servers": [server.strip() for server in self.servers.split(",")],
            "security_protocol": protocol,
            "client_id": "quorumbus",
        }
        if protocol.startswith("SASL"):
            if not (self.username and self.password):
                raise SetupError(f"{protocol} needs --kafka-username and QUORUMBUS_KAFKA_PASSWORD")
            options["sasl_mechanism"] = self.sasl_mechanism.upper()
            options["sasl_plain_username"], options["sasl_plain_password"] = self.username, self.password
        if protocol.endswith("SSL"):
            options["ssl_context"] = self._tls()
        return options

    def _tls(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file)
        except OSError as error:
            raise SetupError(f"cannot read Kafka's certificates: {error}") from None
        return context
