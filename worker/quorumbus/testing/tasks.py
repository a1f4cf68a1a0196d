"""A Task for calling one handler by itself."""

from datetime import datetime
from typing import Any

from cloudevents.core.v1.event import CloudEvent

from quorumbus import times
from quorumbus.events.outgoing import Proposal, TaskRequest
from quorumbus.events.sdk import from_sdk
from quorumbus.task import Task


def make_task(
    input: Any = None,
    *,
    key: str = "test",
    name: str = "test",
    definition: str = "test",
    capability: str | None = None,
    event: CloudEvent | None = None,
    results: dict[str, Any] | None = None,
    item: Any = None,
    attempt: int = 1,
    run: int = 1,
    deadline: datetime | None = None,
    approved: Proposal | None = None,
    idempotency_key: str | None = None,
) -> Task:
    return Task(
        TaskRequest(
            definition=definition,
            key=key,
            capability=capability or name,
            name=name,
            run=run,
            token="test",
            attempt=attempt,
            idempotency_key=idempotency_key or f"{definition}/{key}/{name}/{run}",
            input={} if input is None else input,
            event=None if event is None else from_sdk(event),
            results=results,
            item=item,
            deadline=times.format_instant(times.from_datetime(deadline)) if deadline else None,
            approved=approved,
        )
    )
