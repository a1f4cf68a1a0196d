"""Why a case is where it is: what it waits for, or what made it fail."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from quorumbus import limits
from quorumbus.analysis.history import Fault, History, Moment
from quorumbus.analysis.reading import Shown, listed, masked
from quorumbus.analysis.waits import OpenItem, Waits
from quorumbus.engine.case import STALLED, Case
from quorumbus.engine.plan import Plan
from quorumbus.engine.states import CASE_ENDED, PENDING, RUNNING
from quorumbus.times import format_duration, format_instant, parse_instant


class Explanation(Shown):
    definition: str
    key: str
    version: str
    state: str
    status: str
    """WORKING, WAITING or STALLED while it runs, and then its state."""
    reason: str | None
    error: str | None
    started: str
    ended: str | None
    now: str
    summary: str
    open: list[OpenItem]
    open_omitted: int
    faults: list[Fault]
    timeline: list[Moment]
    timeline_omitted: int


def explain(plan: Plan, case: Case, now: int) -> Explanation:
    """`plan` is the version that the case started with. The case is left as it was."""
    header, history = case.header, History(plan, case)
    waiting = _folded(Waits(plan, case, now).open_items()) if header.state == RUNNING else []
    if len(waiting) > limits.EXPLAINED_ITEMS:
        waiting.sort(key=lambda entry: entry.state == PENDING)
    timeline, timeline_omitted = history.timeline()
    return Explanation(
        definition=header.definition,
        key=header.key,
        version=header.version,
        state=header.state,
        status=case.status(),
        reason=header.reason,
        error=header.error,
        started=format_instant(header.started),
        ended=None if header.ended is None else format_instant(header.ended),
        now=format_instant(now),
        summary=_summary(plan, case, now),
        open=waiting[: limits.EXPLAINED_ITEMS],
        open_omitted=sum(entry.count for entry in waiting[limits.EXPLAINED_ITEMS :]),
        faults=history.faults(),
        timeline=timeline,
        timeline_omitted=timeline_omitted,
    )


def explanation_lines(explanation: Explanation, *, timeline: bool = True) -> Iterator[str]:
    """Lines hold users' text as it is, line breaks included, so escape each one for a terminal."""
    now = parse_instant(explanation.now)
    yield f"{explanation.definition} {explanation.key}: {explanation.summary}"
    if explanation.open:
        yield from ("", "Open")
        for entry in explanation.open:
            yield from _open_lines(entry, now)
        if explanation.open_omitted:
            yield f"  and {explanation.open_omitted:,} more"
    if explanation.faults:
        yield from ("", "Faults")
        for fault in explanation.faults:
            yield from _fault_lines(fault)
    if timeline:
        yield from ("", "Timeline")
        yield from (f"  {moment.time}  {_told(moment)}" for moment in explanation.timeline)
        if explanation.timeline_omitted:
            yield f"  ({explanation.timeline_omitted:,} changes left out)"


def _folded(entries: Iterable[OpenItem]) -> list[OpenItem]:
    """Runs that wait alike become one entry, with the first one's times."""
    alike: dict[tuple[str, ...], OpenItem] = {}
    for entry in entries:
        likeness = (masked(entry.item), entry.state, *(masked(wait.text) for wait in entry.waits))
        if (first := alike.setdefault(likeness, entry)) is entry:
            continue
        if first.count == 1:
            first.item = likeness[0]
            first.waits = [replace(wait, text=masked(wait.text)) for wait in first.waits]
        first.count += 1
    return list(alike.values())


def _summary(plan: Plan, case: Case, now: int) -> str:
    header = case.header
    if header.ended is not None:
        text = f"{header.state} after {_span(header.ended - header.started)}"
        text += f" ({header.reason})" if header.reason else ""
        text += f": {header.error}" if header.error else ""
        cut_short = [
            node.name
            for node in plan.ordered
            if node.participant and node.name and case.items[node.name].reason == CASE_ENDED
        ]
        return text + (f"; still open then: {listed(cut_short)}" if cut_short else "")
    text = f"RUNNING for {_span(now - header.started)}"
    if header.failure is not None:
        return f"{text}; {header.failure} has failed, so it faults once no binding is running"
    if plan.spec.completion and not header.open_participants:
        text += "; every participant has ended, and its completion is not met"
    if case.status() == STALLED:
        text += "; stalled: only an input from outside can move it, and no deadline bounds the wait"
    return text


def _open_lines(entry: OpenItem, now: int) -> Iterator[str]:
    notes = [f"{entry.count:,} runs"] * (entry.count > 1) + ["companion"] * entry.companion
    if (meter := entry.quorum) and meter.of is not None:
        notes.append(f"needs {meter.label}: {meter.completed:,} completed, {meter.lost:,} lost")
    age = _span(now - parse_instant(entry.since))
    yield f"  {entry.item}: {entry.state} for {age}" + (f" ({'; '.join(notes)})" if notes else "")
    yield from (f"    waits for {wait.text}" for wait in entry.waits)
    if deadline := entry.deadline:
        left = parse_instant(deadline.at) - now
        when = f"in {_span(left)}" if left >= 0 else f"{_span(-left)} overdue"
        yield f"    until {deadline.at} ({when}), by {deadline.source}"
    elif not entry.companion:
        yield "    with no deadline"


def _fault_lines(fault: Fault) -> Iterator[str]:
    first, *causes = fault.chain
    yield f"  {_told(first)}" + (f" (and {fault.count - 1:,} runs like it)" if fault.count > 1 else "")
    for number, cause in enumerate(causes, 1):
        if number == len(causes) and fault.omitted:
            yield f"    ({fault.omitted:,} links left out)"
        yield f"    because {_told(cause)}"


def _told(moment: Moment) -> str:
    text = (moment.item or "the case") + (f" (run {moment.run})" if moment.run > 1 else "")
    text += f" {moment.state}" + (f" ({moment.reason})" if moment.reason else "")
    return text + (f": {moment.message}" if moment.message else "")


def _span(milliseconds: int) -> str:
    return format_duration(milliseconds // 1000 * 1000 if milliseconds > 10_000 else max(milliseconds, 0))
