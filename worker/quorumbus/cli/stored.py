"""A case named on a command line."""

from quorumbus.cli.connecting import Servers, run
from quorumbus.store.queries import Found


def stored_case(servers: Servers, definition: str, key: str) -> Found:
    async def read() -> Found:
        async with servers.queries() as queries:
            return await queries.case(definition, key)

    return run(read())
