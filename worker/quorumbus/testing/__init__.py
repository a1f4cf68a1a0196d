"""Runs an app's real handlers in a test, on a virtual clock and with no server."""

from quorumbus.testing.harness import Harness
from quorumbus.testing.tasks import make_task
from quorumbus.testing.views import CaseView, ItemView

__all__ = ["CaseView", "Harness", "ItemView", "make_task"]
