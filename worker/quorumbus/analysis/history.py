"""What has happened in a case: its timeline, and each fault traced to its first cause."""

from collections.abc import Iterator
from functools import cached_property

from quorumbus import limits
from quorumbus.analysis.reading import Reading, Shown, masked
from quorumbus.engine.case import Case
from quorumbus.engine.records import Item
from quorumbus.engine.states import COMPLETED, FAILED, OPEN, QUORUM_UNREACHABLE, RUNNING
from quorumbus.times import format_instant, parse_instant

FIRED, VOTED = "FIRED", "VOTED"


class Moment(Shown):
    time: str
    item: str | None
    """None for the case itself."""
    state: str
    """A state that it entered, FIRED for a trigger that had to wait, or VOTED."""
    run: int = 1
    reason: str | None = None
    message: str | None = None


class Fault(Shown):
    chain: list[Moment]
    """Each was brought about by the next; the last is the first cause."""
    omitted: int = 0
    """Links left out before the last one."""
    count: int = 1
    """Above 1 for runs that failed alike."""


_Entry = tuple[int, float, Item | None, str, str | None]
"""Time, order, item, state and, for a vote, its text."""


class History(Reading):
    case: Case

    def faults(self) -> list[Fault]:
        """One for each failure that caused no other; the one that fails the case comes first."""
        failed = [item for item in self._by_name.values() if item.state in FAILED]
        causes = {id(self._cause_of(item)) for item in failed}
        decisive = self.case.header.failure
        tops = [item for item in failed if id(item) not in causes or item.name == decisive]
        alike: dict[tuple[str, str], Fault] = {}
        for item in sorted(tops, key=lambda item: (item.name != decisive, item.change)):
            likeness = (masked(item.name), masked(item.error or ""))
            if likeness in alike:
                alike[likeness].count += 1
            elif len(alike) < limits.EXPLAINED_ITEMS:
                alike[likeness] = self._trace(item)
        return list(alike.values())

    def timeline(self) -> tuple[list[Moment], int]:
        """Also how many moments were left out. Routine changes of runs and steps go first."""
        entries = sorted(self._entries(), key=lambda entry: entry[:2])
        total, most = len(entries), limits.EXPLAINED_MOMENTS
        if total > most:
            entries = [e for e in entries if e[2] is None or e[2].owner is None or e[3] in FAILED]
        if len(entries) > most:
            entries = entries[: most // 2] + entries[-most // 2 :]
        moments = [self._moment(time, item, state, text) for time, _, item, state, text in entries]
        return moments, total - len(entries)

    def _entries(self) -> Iterator[_Entry]:
        header = self.case.header
        yield header.started, -1, None, RUNNING, None
        if header.ended is not None:
            yield header.ended, header.sequence + 1, None, header.state, None
        for item in self.items.values():
            if not item.name or item.name.endswith("?"):
                continue
            if item.fired is not None and item.fired != item.started:
                yield item.fired, 0, item, FIRED, None
            if item.started is not None:
                yield item.started, item.begun, item, RUNNING, None
            if item.ended is not None:
                yield item.ended, item.change, item, item.state, None
        for name, ballot in self.case.ballots.items():
            item = self.item(name)
            for vote in ballot.votes:
                yield parse_instant(vote.time), item.begun + 0.5, item, VOTED, f"{vote.voter}: {vote.outcome}"

    def _moment(self, time: int, item: Item | None, state: str, message: str | None = None) -> Moment:
        ended = item or self.case.header
        is_end = state == ended.state and state not in OPEN
        return Moment(
            time=format_instant(time),
            item=(item.name or self.plan.name).removesuffix("?") if item else None,
            state=state,
            run=item.run if item else 1,
            reason=ended.reason if is_end else None,
            message=ended.error if is_end else message,
        )

    def _trace(self, item: Item) -> Fault:
        chain = {id(item): item}
        while (cause := self._cause_of(item)) and id(cause) not in chain:
            item = chain[id(cause)] = cause
        links = list(chain.values())
        shown = links[:-1][: limits.EXPLAINED_ITEMS] + links[-1:]
        moments = [self._moment(link.ended or 0, link, link.state) for link in shown]
        return Fault(chain=moments, omitted=len(links) - len(shown))

    def _cause_of(self, item: Item) -> Item | None:
        if item.culprit is not None and item.culprit != item.name:
            cause = self._by_name.get(item.culprit)
            return cause if cause and cause.state not in OPEN else None
        program = self.node_of(item).program
        if item.reason != QUORUM_UNREACHABLE or program is None:
            return None
        # Steps name no culprit across a quorum, since `${error.step}` must be the quorum step.
        if item.op is None:
            steps = (self._by_name.get(step.item_name(item.name)) for step in program.steps.values())
            return next((s for s in steps if s and s.name.endswith("?") and s.error == item.error), None)
        join = program.steps[item.name.rpartition("/")[2]].join
        members = [self._by_name.get(m.item_name(item.owner or "")) for m in join.members] if join else []
        lost = [m for m in members if m and m.state not in (*OPEN, COMPLETED) and m.change <= item.change]
        return max(lost, key=lambda member: member.change, default=None)

    @cached_property
    def _by_name(self) -> dict[str, Item]:
        """A step inside a loop has a key for each pass; this has its latest."""
        return {item.name: item for item in sorted(self.items.values(), key=lambda item: item.change)}
