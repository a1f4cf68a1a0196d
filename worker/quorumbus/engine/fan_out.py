"""A binding's `forEach`: one run for each element, under one quorum."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from math import ceil

from quorumbus import limits, values
from quorumbus.definition.binding_model import ForEach
from quorumbus.definition.expressions import ExpressionError, compile_jq
from quorumbus.engine import lifecycle, quorum, targets, threshold
from quorumbus.engine.nodes import Node, expression
from quorumbus.engine.records import Item, Tally
from quorumbus.engine.states import (
    CANCELLED,
    COMPLETED,
    DEADLINE,
    FAULTED,
    OPEN,
    PENDING,
    QUORUM_UNREACHABLE,
    RUNNING,
    SCOPE_ENDED,
    Outcome,
    cancellation,
    fault,
)
from quorumbus.engine.turn import Turn
from quorumbus.values import Json


def begin(turn: Turn, node: Node, item: Item) -> None:
    spec = _spec(node)
    resumes = item.resumes and _tally(turn, node) is not None
    elements = [run.element for run in runs_of(turn, node)] if resumes else None  # fixed at the first start
    turn.case.tallies.drop(lifecycle.target_tally_key(node.name))
    if elements is None:
        elements = checked_list(compile_jq(spec.in_)(targets.context_of(turn.case, item)), spec.in_)
    needed = _needed(spec, len(elements))
    if needed > len(elements):
        message = f"quorum unreachable: needs {needed}, and the list has {len(elements)}"
        lifecycle.end(turn, node, item, fault(message, QUORUM_UNREACHABLE))
        return
    tally = quorum.new_tally(turn.case, needed, len(elements), 0, expression(spec.agree_on))
    turn.case.tallies.put(lifecycle.target_tally_key(node.name), tally)
    turn.show_at_start(item, tally)
    runs = [_prepare_run(turn, node, item, index, element, resumes) for index, element in enumerate(elements)]
    tally.verdict = quorum.judge(tally)
    if tally.verdict:
        _complete(turn, node, item, item)
    for run in [run for run in runs if run.state not in OPEN]:  # what the retry command keeps
        run_ended(turn, node, run)
    for run in runs:
        if run.state == PENDING and not run.doomed:
            turn.start(run)
            turn.header.running_bindings += 1
            targets.begin(turn, node, run)


def checked_list(elements: Json, source: object) -> list[Json]:
    if not isinstance(elements, list):
        raise ExpressionError(f"forEach needs a list, and `{source}` gave {values.as_text(elements)[:80]}")
    if len(elements) > limits.FAN_OUT:
        raise ExpressionError(f"forEach has {len(elements):,} elements, over the limit of {limits.FAN_OUT:,}")
    return elements


def run_ended(turn: Turn, node: Node, run: Item) -> None:
    spec, key, item = _spec(node), lifecycle.target_tally_key(node.name), turn.items[node.name]
    tally = turn.case.tallies[key]
    completed = run.state == COMPLETED
    try:
        verdict = quorum.count(turn.case, key, tally, completed, False, expression(spec.agree_on), run.output)
    except ExpressionError as error:
        threshold.record_fault(turn, run, tally, error, owner=node.name)
        return
    if verdict == quorum.MET:
        _complete(turn, node, item, run)
    elif verdict:
        threshold.record_fault(turn, run, tally, verdict, owner=node.name)
    elif node.timeout and item.state != RUNNING and not open_runs(turn, node):
        turn.case.timers.drop(f"{targets.TIMEOUT}:{node.name}")


def open_runs(turn: Turn, node: Node) -> int:
    tally = _tally(turn, node)
    return 0 if tally is None else tally.size - tally.completed - tally.lost


def stop(turn: Turn, node: Node, item: Item, outcome: Outcome) -> None:
    """A verdict leaves the open runs alone; a cancellation or a deadline takes them along."""
    tally = _tally(turn, node)
    if tally is None or item.state != RUNNING:
        return
    if tally.verdict is None:
        tally.verdict = quorum.CLOSED
        turn.case.tallies.put(lifecycle.target_tally_key(node.name), tally)
    if outcome.reason == DEADLINE or turn.closing:
        end_runs(turn, node, outcome)
    elif outcome.state == CANCELLED:
        end_runs(turn, node, cancellation(SCOPE_ENDED, node.name))


def end_runs(turn: Turn, node: Node, outcome: Outcome) -> None:
    for run in runs_of(turn, node):
        if run.state in OPEN:
            lifecycle.end(turn, node, run, outcome)


def runs_of(turn: Turn, node: Node) -> Iterator[Item]:
    tally = _tally(turn, node)
    return (turn.items[f"{node.name}[{index}]"] for index in range(tally.size if tally else 0))


def _prepare_run(turn: Turn, node: Node, item: Item, index: int, element: Json, resumes: bool) -> Item:
    name = f"{node.name}[{index}]"
    last = turn.items.get(name)
    if last and resumes and last.state not in (CANCELLED, FAULTED):
        return last
    run = turn.items[name] = Item(name, run=last.run + 1 if last else 1, owner=node.name, index=index)
    run.retries = last.retries + 1 if last and resumes else 0
    run.element, run.deadline, run.snapshot = element, item.deadline, turn.case.context.hold(item.snapshot)
    turn.touch(run)
    turn.header.open_participants += node.participant
    return run


def _complete(turn: Turn, node: Node, item: Item, last: Item) -> None:
    turn.effects.counts.append("quorum_met")
    runs = list(runs_of(turn, node))
    if _spec(node).on_threshold_reached == "CANCEL":
        threshold.doom(turn, last, (run.name for run in runs))
    outputs = [run.output if run.state == COMPLETED else None for run in runs]
    try:
        values.dump(outputs, "the list of outputs")
    except values.BadValue as error:
        lifecycle.end(turn, node, item, fault(error))
    else:
        lifecycle.finish(turn, item, Outcome(COMPLETED, outputs))


def _needed(spec: ForEach, size: int) -> int:
    if isinstance(spec.at_least, str):
        return ceil(Fraction(spec.at_least.removesuffix("%")) * size / 100)
    return size if spec.at_least is None else spec.at_least


def _spec(node: Node) -> ForEach:
    assert node.binding and node.binding.for_each
    return node.binding.for_each


def _tally(turn: Turn, node: Node) -> Tally | None:
    return turn.case.tallies.get(lifecycle.target_tally_key(node.name))
