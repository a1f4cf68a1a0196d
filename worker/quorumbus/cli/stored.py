"""A case named on a command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

from quorumbus.cli.connecting import Servers, run

if TYPE_CHECKING:
    from quorumbus.store.queries import Found


def stored_case(servers: Servers, definition: str, key: str) -> Found:
    async def read() -> Found:
        async with servers.queries() as queries:
            return await queries.case(definition, key)

    return run(read())
