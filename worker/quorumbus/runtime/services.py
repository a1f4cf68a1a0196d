"""What the parts of one worker share."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property

from quorumbus.runtime.backend import Backend
from quorumbus.runtime.delivery import Delivery
from quorumbus.runtime.deployment import Deployment
from quorumbus.runtime.handlers import Handlers
from quorumbus.runtime.outages import Outages
from quorumbus.runtime.probation import Probation
from quorumbus.runtime.turnstile import Turnstile


@dataclass
class Services:
    backend: Backend
    partitions: int
    deployment: Deployment
    handlers: Handlers
    outages: Outages = field(default_factory=Outages)
    counts: Counter[str] = field(default_factory=Counter)
    timers_due: asyncio.Event = field(default_factory=asyncio.Event)
    """Set by a partition that needs its horizon moved."""
    room: asyncio.Event = field(default_factory=asyncio.Event)
    """Set whenever a partition empties its queue."""
    probation: Probation = field(default_factory=Probation)
    turnstile: Turnstile = field(default_factory=Turnstile)
    flush_copies: Callable[[], Awaitable[None]] = field(init=False)
    """Returns once the inbox has every input that the router has handed over."""

    @cached_property
    def delivery(self) -> Delivery:
        return Delivery(self.backend.bus, self.backend.topics, self.partitions)
