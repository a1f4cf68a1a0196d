"""Turns the moves that led to a position into a `simulate` script."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from quorumbus.analysis.checker.stage import EVENT, HOLDS, SIGNAL, START, VOTE, Flight, Move, Position, Trail
from quorumbus.analysis.checker.unknowns import START as DEFAULT_START
from quorumbus.analysis.reading import Shown
from quorumbus.engine.case import Case
from quorumbus.engine.plan import Plan
from quorumbus.offline.script import Script
from quorumbus.offline.simulation import Simulation
from quorumbus.times import format_duration, format_instant, parse_duration
from quorumbus.values import JsonObject


class Claim(Shown):
    """Where a script leaves its case."""

    key: str
    state: str
    items: dict[str, str]


def claim_of(position: Position) -> Claim:
    once = (node.name for node in position.stage.plan.ordered if node.name and not node.repeatable)
    items = {name: position.case.items[name].state for name in once}
    return Claim(key=position.stage.key, state=position.case.header.state, items=items)


def script_of(position: Position, plans: Sequence[Plan], *, runs_on: bool = False) -> JsonObject:
    """With `runs_on`, time passes after the last move. Assumptions are left out if it replays without."""
    trails, trail = [], position.trail
    while trail:
        trails.append(trail)
        trail = trail.before
    trails.reverse()
    script: JsonObject = {"start": format_instant(position.start)} if position.start != DEFAULT_START else {}
    next_tick = position.case.next_timer() if runs_on else None
    if next_tick or (position.case.header.ended is None and not runs_on) or _is_long(position):
        script["until"] = format_duration((next_tick[0] if next_tick else position.now) - position.start)
    inputs = [entry for trail in trails if (entry := _input(position, trail, plans))]
    work = _work(trails, ends_well=bool(next_tick))
    rest = {"inputs": inputs} | ({"work": work} if work else {})
    assumed = position.stage.assumptions.model_dump(exclude_defaults=True)
    plain = script | {"inputs": [_unforced(entry) for entry in inputs if "update" not in entry]}
    children = {_child_call(flight) for trail in trails for flight in trail.launched if flight.child_run}
    if own_work := {name: calls for name, calls in work.items() if name not in children}:
        plain["work"] = own_work  # without assumptions the real children run
    if not assumed or _replays(plain, plans, position):
        return plain
    return script | {"assume": assumed} | rest


def _is_long(position: Position) -> bool:
    return position.now - position.start >= parse_duration(Script().until)


def _input(position: Position, trail: Trail, plans: Sequence[Plan]) -> JsonObject | None:
    move, stage = trail.move, position.stage
    to = {"key": stage.key} | ({"definition": stage.plan.name} if len(plans) > 1 else {})
    entry: JsonObject = {"at": format_duration(trail.time - position.start)}
    if move.kind == EVENT:
        event, holds = move.detail
        return entry | {"event": event} | ({"holds": holds} if holds else {})
    commands: dict[str, JsonObject] = {
        START: {"start": to},
        HOLDS: {"update": to, "holds": [move.subject]},
        SIGNAL: {"signal": to | {"name": move.subject}},
        VOTE: {"vote": to | {"item": move.subject} | (move.detail if move.kind == VOTE else {})},
    }
    return entry | commands[move.kind] if move.kind in commands else None


def _work(trails: list[Trail], ends_well: bool) -> JsonObject:
    answers = {trail.move.flight: trail for trail in trails if trail.move.flight}
    flights = [flight for trail in trails for flight in trail.launched]
    capabilities = defaultdict(set)
    for flight in flights:
        capabilities[flight.item].add(flight.capability)
    work = defaultdict(list)
    for flight in flights:
        if flight.child_run:
            name = _child_call(flight)
        elif len(capabilities[flight.item]) > 1:
            name = f"{flight.key}:{flight.item}:{flight.capability}"
        else:
            name = flight.item
        answer = answers.get(flight)
        work[name].append(_course(flight, answer.move, answer.time) if answer else {"hangs": True})
    for calls in work.values() if ends_well else ():
        calls += [{"takes": "1s"}] * (calls[-1].keys() != {"takes"})  # the last entry repeats on later ticks
    return {name: calls if len(calls) > 1 else calls[0] for name, calls in work.items()}


def _child_call(flight: Flight) -> str:
    return f"{flight.key}:{flight.capability}"


def _course(flight: Flight, move: Move, time: int) -> JsonObject:
    answer = move.detail
    ending = {"error": answer.error, "permanent": answer.permanent, "reject": answer.reject}
    ending["propose"] = answer.propose and {"type": answer.propose.type}
    return {"takes": format_duration(time - flight.started)} | {k: v for k, v in ending.items() if v}


def _unforced(entry: JsonObject) -> JsonObject:
    return {key: value for key, value in entry.items() if key != "holds"}


def _replays(script: JsonObject, plans: Sequence[Plan], position: Position) -> bool:
    """Whether every item ends just as it did, for the same reason and with the same message."""
    simulation, expected = Simulation(plans, Script.model_validate(script)), position.case
    if next(islice(simulation.stream(), 10 * expected.header.sequence + 100, None), None):
        return False  # it has gone another, longer way
    case = simulation.world.cases.get((expected.header.definition, expected.header.key))
    return case is not None and _ends(case) == _ends(expected)


def _ends(case: Case) -> tuple[object, ...]:
    items = {
        (i.name, i.state, i.error, i.change) for i in case.items.values() if i.change or i.fired is not None
    }
    return case.header.state, case.header.error, items
