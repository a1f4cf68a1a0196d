"""Connects to a standalone Redis, a Sentinel's master or a Cluster, from one URL."""

import asyncio
import re
from typing import Any, cast
from urllib.parse import urlsplit

from redis.asyncio import Redis, RedisCluster, Sentinel
from redis.asyncio.cluster import ClusterNode
from redis.asyncio.connection import AbstractConnection, parse_url
from redis.exceptions import RedisClusterException, RedisError

from quorumbus.errors import ServerError, SetupError

REDIS_ERRORS = (RedisError, RedisClusterException, OSError, TimeoutError)
_TIMEOUTS = {"socket_connect_timeout": 5, "socket_timeout": 15, "socket_keepalive": True}
_SCHEME = re.compile(r"(rediss?|unix)(?:\+(sentinel|cluster))?://")
_CONNECTIONS = 4096


class _WritesAtOnce(AbstractConnection):
    """redis-py times a write with `wait_for`, which on Python 3.11 puts it off until the loop's next round.
    A commit would then wait for the turns of every other partition, while Redis had nothing to do."""

    async def send_packed_command(self, command: Any, check_health: bool = True) -> None:
        seconds, self.socket_timeout = self.socket_timeout, None
        try:
            async with asyncio.timeout(seconds):
                await super().send_packed_command(command, check_health)
        finally:
            self.socket_timeout = seconds


def describe(url: str) -> str:
    """The URL without credentials or options, either of which may hold a password."""
    scheme, separator, rest = url.partition("://")
    return scheme + separator + rest.rpartition("@")[2].partition("?")[0] if separator else "the given URL"


async def connect(url: str, password: str | None = None) -> Redis:
    client = _client(url, password)
    if pool := getattr(client, "connection_pool", None):  # a cluster has none
        pool.connection_class = type("Connection", (_WritesAtOnce, pool.connection_class), {})
    try:
        await client.ping()
    except REDIS_ERRORS as error:
        await client.aclose()
        cause = "it refused the user name or password" if "Auth" in type(error).__name__ else _cause(error)
        raise ServerError(f"cannot reach Redis at {describe(url)}: {cause}") from None
    return client


def _client(url: str, password: str | None) -> Redis:
    found = _SCHEME.match(url)
    if found is None:
        raise SetupError("--redis must start with redis://, rediss://, redis+sentinel:// or redis+cluster://")
    options: dict[str, Any] = _TIMEOUTS | {"max_connections": _CONNECTIONS}
    if password:
        options["password"] = password
    try:
        if found[2] is None:
            if found[1] == "unix":
                del options["socket_keepalive"]
            return Redis.from_url(url, **options)
        return _distributed(url, found[1], found[2], options)
    except (ValueError, TypeError):
        raise SetupError(
            f"the Redis URL {describe(url)} is malformed; percent-encode any of / ? # @ in its password"
        ) from None


def _distributed(url: str, scheme: str, topology: str, options: dict[str, Any]) -> Redis:
    parts = urlsplit(url)
    credentials, at, hosts = parts.netloc.rpartition("@")
    given: dict[str, Any] = dict(parse_url(f"{scheme}://{credentials}{at}any?{parts.query}"))
    options |= {name: value for name, value in given.items() if name not in ("host", "connection_class")}
    options |= {"ssl": True} if scheme == "rediss" else {}
    default_port = 26379 if topology == "sentinel" else 6379
    addresses = [
        (a.hostname or "", a.port or default_port) for a in (urlsplit(f"//{h}") for h in hosts.split(","))
    ]
    if topology == "cluster":
        return cast(Redis, RedisCluster(startup_nodes=[ClusterNode(*a) for a in addresses], **options))
    master, _, database = parts.path.strip("/").partition("/")
    if not master:
        raise SetupError("a Sentinel URL ends with the master's name: redis+sentinel://HOST:PORT/NAME")
    for_sentinels = {name: value for name, value in options.items() if name.startswith(("ssl", "socket"))}
    for_sentinels["password"] = options.pop("sentinel_password", None)
    sentinel = Sentinel(addresses, sentinel_kwargs=for_sentinels, db=int(database or 0), **options)
    return cast(Redis, sentinel.master_for(master))


def _cause(error: Exception) -> str:
    return "no master was found" if "MasterNotFound" in type(error).__name__ else str(error) or "no answer"
