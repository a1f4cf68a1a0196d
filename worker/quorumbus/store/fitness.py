"""Whether a Redis keeps what it acknowledged."""

import logging
from typing import Any

from redis.asyncio import Redis, RedisCluster
from redis.exceptions import ResponseError

from quorumbus.errors import ServerError

log = logging.getLogger(__name__)


async def require_durable(client: Redis) -> None:
    """Eviction would forget cases in silence, so is refused. Lost writes are noticed, so only warned of."""
    for info in await _of_each_primary(client, "info"):
        policy = info.get("maxmemory_policy", "noeviction")
        if policy != "noeviction":
            raise ServerError(f"Redis may evict keys (maxmemory-policy is {policy}); set it to noeviction")
    try:
        settings = await _of_each_primary(client, "config_get", "append*")
    except ResponseError:
        return  # hosted services forbid CONFIG
    if any((found.get("appendonly"), found.get("appendfsync")) != ("yes", "always") for found in settings):
        log.warning(
            "Redis can lose acknowledged writes in a crash; set appendonly yes and appendfsync always"
        )


async def _of_each_primary(client: Any, command: str, *arguments: str) -> list[dict[str, Any]]:
    call = getattr(client, command)
    if isinstance(client, RedisCluster):
        return [await call(*arguments, target_nodes=node) for node in client.get_primaries()]
    return [await call(*arguments)]
