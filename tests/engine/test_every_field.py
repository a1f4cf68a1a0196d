"""No key is parsed and then ignored: each field, changed alone, makes some scenario go differently."""

import inspect
from collections import defaultdict
from contextlib import suppress
from functools import cache

import pytest
from quorumbus import values
from quorumbus.definition import DefinitionError, binding_model, fields, model
from quorumbus.engine.plan import Plan
from quorumbus.times import parse_instant

from tests.engine.scenario import read_scenarios
from tests.engine.support import plans_of, play, script_of

DESCRIPTIVE = {
    "Worker.name",
    *(f"Definition.{name}" for name in ("dsl", "title", "summary", "types", "labels")),
}
ELSEWHERE = {
    "Capability.concurrency",  # the engine hands out all calls; test_harness.py shows the cap
    "SubCase.total_in_group",  # a check, tested below
    "Goal.kind",  # a check, tested below
    "OutcomePolicy.on_decline",  # CaseHub's files carry these two, and whatever they say the item ends
    "OutcomePolicy.on_expired",
}
BASES = (fields.Described, binding_model.Electorate, model.Header)
MODELS = {
    kind
    for module in (fields, binding_model, model)
    for _, kind in inspect.getmembers(module, inspect.isclass)
    if issubclass(kind, fields.Model) and kind.__module__ == module.__name__ and kind not in BASES
}
FIELDS = {f"{kind.__name__}.{name}" for kind in MODELS for name in kind.model_fields if name != "description"}


def others(field, value):
    if not field.is_required():
        yield field.default
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        yield value + 1
    elif isinstance(value, str):
        yield from ("null", "empty")  # each is both a name and jq
    elif isinstance(value, list) and len(value) > 1:
        yield value[:-1]


def mutations(part):
    """Gives (field, a copy of `part` in which one value of that field is different)."""
    if isinstance(part, list):
        for index, member in enumerate(part):
            for field, changed in mutations(member):
                yield field, [*part[:index], changed, *part[index + 1 :]]
        if len(part) > 1 and isinstance(first := part[0], model.Goal):  # others refer to it by its name
            last = part[-1]
            swapped = (
                first.model_copy(update={"name": last.name}),
                last.model_copy(update={"name": first.name}),
            )
            yield "Goal.name", [*swapped, *part[1:-1]]
    elif type(part) in MODELS:
        for name in sorted(part.model_fields_set):
            value = getattr(part, name)
            own = f"{type(part).__name__}.{name}"
            for changed in others(type(part).model_fields[name], value):
                yield own, part.model_copy(update={name: changed})
            for field, changed in mutations(value):
                whole = part.model_copy(update={name: changed})
                yield from ((field, whole), (own, whole))


def behaviour(world):
    return values.encode([world.changes, world.requests, world.remote, world.human_tasks, world.refusals])


@cache
def trials():
    found = defaultdict(list)
    for scenario in read_scenarios():
        plans = plans_of(scenario.definitions)
        for index, plan in enumerate(plans):
            for field, changed in mutations(plan.definition):
                found[field].append((scenario, plans, index, changed))
    return found


def changes_behaviour(scenario, plans, index, changed):
    before = play(plans, scenario.script)
    # A change may keep a case open, with a schedule that would tick for a month.
    script = scenario.script | {"until": f"{before.now - parse_instant(script_of(scenario.script).start)}ms"}
    with suppress(Exception):  # a definition that makes no sense any more shows nothing
        return behaviour(play([*plans[:index], Plan(changed), *plans[index + 1 :]], script)) != behaviour(
            before
        )
    return False


@pytest.mark.parametrize("field", sorted(FIELDS - DESCRIPTIVE - ELSEWHERE))
def test_field_changes_behaviour(field):
    assert any(changes_behaviour(*trial) for trial in trials()[field]), "add a scenario that depends on it"


def test_an_unchanged_definition_is_no_evidence():
    for scenario in read_scenarios():
        plans = plans_of(scenario.definitions)
        assert not changes_behaviour(scenario, plans, 0, plans[0].definition), scenario.name


def test_the_exceptions_are_fields():
    assert DESCRIPTIVE | ELSEWHERE <= FIELDS


def test_a_group_of_another_size_than_stated_is_refused():
    member = {
        "name": "a",
        "on": {"scopeActivated": {}},
        "subCase": {"name": "p", "groupId": "g", "totalInGroup": 2},
    }
    with pytest.raises(DefinitionError, match="`totalInGroup` is 2, but the group `g` has 1"):
        plans_of({"p": {"bindings": [member]}})


def test_a_goal_on_the_wrong_side_is_refused():
    definition = {
        "goals": [{"name": "lost", "kind": "failure", "condition": ".lost"}],
        "completion": {"success": {"allOf": ["lost"]}},
        "bindings": [{"name": "a", "on": {"cloudEvent": "t"}}],
    }
    with pytest.raises(DefinitionError, match="failure"):
        plans_of({"p": definition})
