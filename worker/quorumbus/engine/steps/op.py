"""What every op can be asked."""

from __future__ import annotations

from typing import TYPE_CHECKING

from quorumbus.engine.policy import Backoff

if TYPE_CHECKING:
    from quorumbus.engine.records import Frame
    from quorumbus.engine.states import Outcome
    from quorumbus.engine.steps.named import StepOp
    from quorumbus.engine.turn import Turn


class Op:
    """An ExpressionError or BadValue from `enter` or `resume` fails the step."""

    index = 0
    repeats = False
    """Whether the named steps inside it get a new run on each pass."""
    journals = False
    """Whether its outcome goes into the journal."""
    has_elements = False
    """Whether its progress in the journal is a list, with a place for each element."""
    backoff = Backoff()

    def __init__(self, *inner: Op | None) -> None:
        self.inner = [op for op in inner if op is not None]
        self.named: list[StepOp] = [step for op in self.inner for step in op.named]
        """The named steps in it, at any depth."""

    def enter(self, turn: Turn, frame: Frame) -> Outcome | None:
        """Starts a child or waits, or gives its outcome."""
        raise NotImplementedError

    def resume(self, turn: Turn, frame: Frame, child: Frame, outcome: Outcome) -> Outcome | None:
        """A child has finished. Gives its own outcome if it is finished too."""
        return outcome

    def wake(self, turn: Turn, frame: Frame) -> None:
        """Its timer is due. Nothing may start before the other timers of the instant have fired."""
        raise NotImplementedError

    def notify(self, turn: Turn, frame: Frame) -> None:
        """Something that it waits for may have come."""
        raise NotImplementedError

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        """Its frame is going, whether finished, torn down, or answered for by the journal."""
        return outcome

    def waiting_for(self, turn: Turn, frame: Frame) -> str:
        """Asked of a frame with no children."""
        return "its turn"
