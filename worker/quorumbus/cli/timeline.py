"""State changes on a terminal: a line each for people, or as they are on the topic for programs."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

import click

from quorumbus import times, values
from quorumbus.cli.terminal import safe
from quorumbus.engine.case import Case
from quorumbus.engine.plan import Plan
from quorumbus.engine.states import CANCELLED, COMPLETED, FAULTED, REJECTED, RUNNING
from quorumbus.events.outgoing import CASE_CHANGED, Event, LateResult, StateChange

DEFAULT_KEY = "1"
"""Of the case that is started when no input is given."""
EXPLAINED_CASES = 10

_COLOURS = {RUNNING: "blue", COMPLETED: "green", FAULTED: "red", REJECTED: "red", CANCELLED: "yellow"}
_WIDEST = 40
_LINES_A_WRITE = 500
_OUTPUT_CHARS = 80

json_option = click.option("--json", "as_json", is_flag=True, help="One structured CloudEvent a line.")


def note(text: str) -> None:
    sys.stdout.flush()
    click.echo(safe(text), err=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


class Outcomes:
    """How the cases of a state topic stand, for the lines that close a timeline."""

    def __init__(self) -> None:
        self.states: dict[tuple[str, str], str] = {}

    def take(self, event: Event[Any]) -> None:
        if event.type == CASE_CHANGED:
            self.states[event.data.definition, event.data.key] = event.data.to

    @property
    def open(self) -> list[tuple[str, str]]:
        return [address for address, state in self.states.items() if state == RUNNING]


class Timeline:
    def __init__(
        self, as_json: bool, plans: Sequence[Plan] = (), start: int | None = None, out: TextIO | None = None
    ) -> None:
        self._as_json = as_json
        self.start = start
        """Times count from here, if it is given."""
        self._names_definitions = len(plans) != 1
        self._case_width = 0
        self._item_width = min(_WIDEST, max((len(n) for plan in plans for n in plan.nodes), default=0))
        self._out = out or sys.stdout
        self._lines: list[str] = []

    def show(self, event: Event[Any]) -> None:
        if self._as_json:
            self._out.buffer.write(values.encode(event) + b"\n")
        else:
            self._lines.append(self._line(event))
            if len(self._lines) >= _LINES_A_WRITE:
                self.flush()

    def close(self, outcomes: Outcomes, explained: Iterable[tuple[Plan, Case]], now: int) -> None:
        """`explained` are the first of the open cases. Beside JSON, these lines go to stderr."""
        counts = Counter("still open" if state == RUNNING else state for state in outcomes.states.values())
        tally = ", ".join(f"{count:,} {state}" for state, count in sorted(counts.items()))
        lines = ["", f"{counted(len(outcomes.states), 'case')}: {tally}"] if tally else ["No case started."]
        for plan, case in explained:
            from quorumbus.analysis.explain import explain, explanation_lines

            lines += ["", *filter(None, explanation_lines(explain(plan, case, now), timeline=False))]
        if (more := counts["still open"] - EXPLAINED_CASES) > 0:
            lines += ["", f"And {more:,} more open."]
        self.flush()
        click.echo("\n".join(map(safe, lines)), sys.stderr if self._as_json else self._out)

    def flush(self) -> None:
        if self._lines:
            click.echo("\n".join(self._lines), self._out)
            self._lines.clear()
        self._out.flush()

    def _line(self, event: Event[Any]) -> str:
        data = event.data
        when = event.time
        if self.start is not None:
            when = times.format_duration(max(0, times.parse_instant(when) - self.start)).rjust(9)
        case = safe(f"{data.definition} {data.key}" if self._names_definitions else data.key)
        item = safe(data.item or "(case)") + (f" #{data.run}" if (data.run or 1) > 1 else "")
        self._case_width = max(self._case_width, min(_WIDEST, len(case)))
        self._item_width = max(self._item_width, min(_WIDEST, len(item)))
        if isinstance(data, LateResult):
            what = "answered too late, which changed nothing"
        else:
            what = click.style(data.to, fg=_COLOURS.get(data.to), bold=data.item is None) + _details(data)
        return f"{when}  {case:{self._case_width}}  {item:{self._item_width}}  {what}"


def _details(change: StateChange) -> str:
    text = f" ({change.reason})" if change.reason else ""
    if quorum := change.quorum:
        text += f" [{quorum.completed} of {quorum.of} completed, {quorum.required} needed]"
    if change.error:
        text += f": {change.error.message}"
    elif change.output not in (None, {}):
        output = values.encode(change.output).decode()
        text += f" {output[:_OUTPUT_CHARS]}" + "..." * (len(output) > _OUTPUT_CHARS)
    return safe(text)
