"""The options that say where Kafka and Redis are, and the event loop of commands that use them."""

from __future__ import annotations

import functools
import logging
import re
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, TypeVar

import click
import uvloop

from quorumbus.bus.base import BusError
from quorumbus.bus.settings import KafkaSettings
from quorumbus.errors import ServerError

if TYPE_CHECKING:
    from quorumbus.runtime.backend import Backend
    from quorumbus.store.queries import Queries

Returned = TypeVar("Returned")
Command = Callable[..., None]


def option(name: str, *aliases: str, **attributes: Any) -> Callable[[Command], Command]:
    """An option that can also be given as QUORUMBUS_NAME."""
    variable = "QUORUMBUS_" + name.removeprefix("--").upper().replace("-", "_")
    return click.option(name, *aliases, envvar=variable, show_envvar=True, **attributes)


def _checked_prefix(_: click.Context, __: click.Parameter, prefix: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", prefix):
        raise click.BadParameter("it starts topic names, so use only letters, digits and . _ -")
    return prefix


def _choice(*choices: str) -> dict[str, Any]:
    return {"type": click.Choice(choices, case_sensitive=False), "default": choices[0]}


_KAFKA = [
    option("--kafka", "servers", default="localhost:9092", show_default=True, metavar="HOST:PORT"),
    option(
        "--prefix",
        default="quorumbus",
        show_default=True,
        callback=_checked_prefix,
        help="Of topics and keys.",
    ),
    option(
        "--kafka-security-protocol",
        "security_protocol",
        **_choice("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    ),
    option("--kafka-sasl-mechanism", "sasl_mechanism", **_choice("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")),
    option("--kafka-username", "username"),
    option("--kafka-password", "password", help="Prefer the variable: others can see a command line."),
    option("--kafka-ca-file", "ca_file", metavar="PEM"),
    option("--kafka-cert-file", "cert_file", metavar="PEM"),
    option("--kafka-key-file", "key_file", metavar="PEM"),
]
_REDIS = [
    option("--redis", default="redis://localhost:6379", show_default=True, metavar="URL"),
    option("--redis-password", help="In place of one in the URL."),
]


@dataclass(frozen=True)
class Servers:
    kafka: KafkaSettings
    prefix: str
    redis: str = field(default="", repr=False)
    redis_password: str | None = field(default=None, repr=False)

    def backend(self) -> AbstractAsyncContextManager[Backend]:
        from quorumbus.runtime.backend import connected

        return connected(self.kafka, self.redis, self.redis_password, self.prefix)

    @asynccontextmanager
    async def queries(self) -> AsyncIterator[Queries]:
        """Needs only Redis, so it also works while Kafka is down."""
        from quorumbus.store.connection import connect
        from quorumbus.store.queries import Queries

        async with aclosing(await connect(self.redis, self.redis_password)) as client:
            yield Queries(client, self.prefix)


def server_options(*, redis: bool) -> Callable[[Command], Command]:
    """Adds the options to a command, which gets them as one argument, `servers`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_servers(**given: Any) -> None:
            kafka = KafkaSettings(
                **{f.name: given.pop(f.name) for f in fields(KafkaSettings) if f.name in given}
            )
            rest = {name: given.pop(name) for name in ("prefix", "redis", "redis_password") if name in given}
            command(servers=Servers(kafka, **rest), **given)

        decorated: Command = with_servers
        for add in reversed([*_KAFKA, *(_REDIS if redis else ())]):
            decorated = add(decorated)
        return decorated

    return decorate


def run(main: Coroutine[Any, Any, Returned]) -> Returned:
    """A server that fails under a command gives one line, not a traceback or the client's own log."""
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    try:
        return uvloop.run(main)
    except BusError as error:
        raise ServerError(f"Kafka failed: {error}") from None
    except Exception as error:
        if type(error).__module__.startswith("redis."):  # named, since importing redis is slow
            raise ServerError(f"Redis failed: {error}") from None
        raise
