"""A case as one row of a list, from its header alone."""

from quorumbus.analysis.reading import Shown
from quorumbus.engine.records import Header
from quorumbus.times import format_instant


class CaseRow(Shown):
    definition: str
    key: str
    version: str
    state: str
    status: str
    """WORKING, WAITING or STALLED while it runs, and then its state."""
    started: str
    ended: str | None
    open_participants: int
    reason: str | None
    error: str | None


class CasePage(Shown):
    cases: list[CaseRow]
    next: str | None
    """The cursor of the next page."""


def row_of(header: Header, status: str) -> CaseRow:
    return CaseRow(
        definition=header.definition,
        key=header.key,
        version=header.version,
        state=header.state,
        status=status,
        started=format_instant(header.started),
        ended=None if header.ended is None else format_instant(header.ended),
        open_participants=header.open_participants if header.ended is None else 0,
        reason=header.reason,
        error=header.error,
    )
