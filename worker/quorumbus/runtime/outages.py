"""Waits out an outage of Kafka or Redis, and remembers which calls are waiting."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import ParamSpec, TypeVar

from quorumbus.bus.base import BusError
from quorumbus.store.connection import REDIS_ERRORS

log = logging.getLogger(__name__)
Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

TRANSIENT = (BusError, *REDIS_ERRORS)


class Outages:
    def __init__(self) -> None:
        self.current: dict[object, str] = {}
        """What each failing call last heard."""

    async def outlast(
        self,
        call: Callable[Arguments, Awaitable[Returned]],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Returned:
        """Repeats a call, which must be safe to repeat, until it works."""
        delay = 0.05
        ticket = None
        try:
            while True:
                try:
                    return await call(*args, **kwargs)
                except TRANSIENT as error:
                    problem = (
                        f"{'Kafka' if isinstance(error, BusError) else 'Redis'}: {str(error) or repr(error)}"
                    )
                    if problem not in self.current.values():
                        log.warning("%s; trying again", problem)
                    ticket = ticket or object()
                    self.current[ticket] = problem
                await asyncio.sleep(delay)
                delay = min(2 * delay, 1)
        finally:
            if ticket:
                del self.current[ticket]
