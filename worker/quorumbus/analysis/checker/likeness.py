"""Tells when two orders of moves have led to the same position."""

from collections.abc import Hashable

from quorumbus import values
from quorumbus.analysis.checker.stage import LAST_MOMENT, Position


def likeness(position: Position) -> Hashable:
    """Equal for positions with the same future. Times count only through the order of the timers."""
    case, stage, failures = position.case, position.stage, position.failures
    flipped = {subject for _, subject in position.spent}
    story = (len(failures) < 2 and (failures, position.has_expired), stage.key, stage.holding | flipped)
    items = [
        (item.name, item.state, item.reason, item.fired is None, item.doomed, item.queued > 0)
        for item in case.items.values()
        if item.change or item.fired is not None or item.doomed
    ]
    frames = {
        str(f.id): (f.owner, f.op, f.path, f.count, bool(f.waits), bool(f.holds), _outcome(f.value))
        for f in case.frames.values()
    }
    timers = [
        frames.get(name.partition(":")[2], name) for name in sorted(case.timers, key=case.timers.__getitem__)
    ]
    due = stage.horizon(case)
    queues = case.frame_index.waiters.items() if frames else ()
    return (
        case.header.state,
        *story,
        frozenset(items),
        frozenset(frames.values()),
        frozenset(
            (name, *(frames[str(id_)] for id_ in queue))
            for name, queue in queues
            if name.startswith(("permit|", "channel|"))
        ),
        frozenset(name for name in case.notes if name.startswith(("signal|", "channel|"))),
        frozenset((call.name, call.capability, call.phase) for call in case.calls.values()),
        frozenset(
            (name, ballot.notice.quorum.completed, len(ballot.votes), repr(ballot.notice.proposal))
            for name, ballot in case.ballots.items()
            if ballot.notice.verdict is None
        ),
        tuple(timers),
        due is not None and due - position.now <= LAST_MOMENT,
        stage.unknowns.reads_errors and frozenset(case.context.view().get("errors", ())),
    )


def _outcome(value: object) -> bytes | None:
    """What a frame keeps of its children, unless that is only a time."""
    return None if value is None or isinstance(value, int) else values.encode(value)
