"""Declarative M-of-N coordination of CloudEvents. Names are imported on first use, so commands start fast."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["App", "Client", "Permanent", "Proposal", "Reject", "Task"]

if TYPE_CHECKING:
    from quorumbus.app import App
    from quorumbus.client import Client
    from quorumbus.events.outgoing import Proposal
    from quorumbus.task import Permanent, Reject, Task
else:
    _HOMES = {"App": "app", "Client": "client"}

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'task')}"), name)
