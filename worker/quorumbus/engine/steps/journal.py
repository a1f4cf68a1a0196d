"""What a run of steps has done, kept by place in the tree so that the retry command does not do it again.

An op that is done leaves its outcome, which replaces all the notes inside it. One that is not may leave its
progress. A place names elements but not passes, and each pass discards the last, so a loop does not grow.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from quorumbus.engine.records import Frame
from quorumbus.engine.states import COMPLETED, QUORUM_MET, REJECTED, SKIPPED, Outcome
from quorumbus.engine.turn import Turn

if TYPE_CHECKING:
    from quorumbus.engine.steps.named import StepOp
    from quorumbus.engine.steps.op import Op

_PASS = re.compile(r"~\d+")


class Place(NamedTuple):
    owner: str
    op: Op
    elements: str = ""

    def note(self, kind: str) -> str:
        return f"{kind}|{self.owner}|{self.op.index}{self.elements}"


def place_of(frame: Frame, op: Op, element: str = "") -> Place:
    """Of the frame's own op, or of one inside it."""
    return Place(frame.owner, op, (frame.path and _PASS.sub("", frame.path)) + element)


def is_final(outcome: Outcome) -> bool:
    """Whether the retry command keeps what ended so."""
    return outcome.state in (COMPLETED, SKIPPED, REJECTED) or outcome.reason == QUORUM_MET


def record(turn: Turn, place: Place, outcome: Outcome) -> None:
    discard(turn, place)
    turn.case.notes.put(place.note("done"), outcome)


def outcome_at(turn: Turn, place: Place) -> Outcome | None:
    stored = turn.case.notes.get(place.note("done"))
    return Outcome(*stored) if stored else None


def note_progress(turn: Turn, place: Place, progress: Any) -> None:
    if progress:
        turn.case.notes.put(place.note("progress"), progress)
    else:
        turn.case.notes.drop(place.note("progress"))


def progress_at(turn: Turn, place: Place) -> Any:
    return turn.case.notes.get(place.note("progress"))


def discard(turn: Turn, place: Place) -> None:
    for name in list(_notes_from(turn, [place])):
        turn.case.notes.drop(name)


def has_notes_inside(turn: Turn, place: Place) -> bool:
    return any(_notes_from(turn, _inside(turn, place)))


def kept_steps(turn: Turn, place: Place) -> Iterator[StepOp]:
    """The named steps that are done, or inside what is done, but for those in the passes of inner repeats."""
    places = [place]
    while places:
        at = places.pop()
        if at.op.repeats and at is not place:
            continue
        if at.note("done") in turn.case.notes:
            yield from at.op.named
        elif at.op.named:
            places += _inside(turn, at)


def _inside(turn: Turn, place: Place) -> list[Place]:
    owner, op, elements = place
    if op.has_elements:
        size = len(progress_at(turn, place) or ())
        return [Place(owner, op.inner[0], f"{elements}[{index}]") for index in range(size)]
    return [Place(owner, inner, elements) for inner in op.inner]


def _notes_from(turn: Turn, places: list[Place]) -> Iterator[str]:
    notes = turn.case.notes
    while places:
        place = places.pop()
        if (progress := place.note("progress")) in notes:
            yield progress
        if (done := place.note("done")) in notes:
            yield done
        elif place.op.inner:
            places += _inside(turn, place)
