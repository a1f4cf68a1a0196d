"""Publishes events and commands, and follows state changes, from Python."""

from quorumbus.client.client import Client
from quorumbus.client.subscription import Subscription
from quorumbus.events.incoming import BadEvent

__all__ = ["BadEvent", "Client", "Subscription"]
