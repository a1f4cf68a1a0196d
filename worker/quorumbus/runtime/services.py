"""What the parts of one worker share."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

from quorumbus.runtime.backend import Backend
from quorumbus.runtime.deployment import Deployment
from quorumbus.runtime.handlers import Handlers
from quorumbus.runtime.outages import Outages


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
    probation: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while a call runs that may be what keeps killing workers."""
