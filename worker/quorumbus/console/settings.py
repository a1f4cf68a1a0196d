"""What a console is told, and what its routes share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from quorumbus.client import Client
from quorumbus.console.users import Users
from quorumbus.runtime.backend import Backend
from quorumbus.store.queries import Queries


@dataclass(frozen=True)
class ConsoleSettings:
    users: Users | None = None
    allowed_hosts: Sequence[str] = ()
    """Besides loopback. With none, a console that has users answers to any name."""
    topics: Sequence[str] = ()
    """Where events may be sent, the default first; PREFIX.events if there are none."""
    embedded: bool = False
    """It is `dev`, and keeps nothing."""

    @property
    def chooses_voter(self) -> bool:
        return self.embedded and self.users is None


class Console:
    def __init__(self, backend: Backend, settings: ConsoleSettings) -> None:
        self.backend = backend
        self.settings = settings
        self.queries = Queries(backend.redis, backend.prefix)
        self.client = Client.on(backend.bus, backend.prefix)
        self.topics = list(settings.topics) or [backend.topics.events]


async def _console_of(request: Request) -> Console:
    console: Console = request.app.state.console
    return console


Shared = Annotated[Console, Depends(_console_of)]
